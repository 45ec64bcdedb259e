#include "shardwave/inspect/report/html.h"

#include <fmt/core.h>
#include <nettle/base64.h>

#include <algorithm>

#include "shardwave/dataio/core/text.h"
#include "shardwave/inspect/report/report.h"

namespace shardwave {
namespace {

constexpr const char* kStyle = R"css(
:root{color-scheme:light dark;--page:#f5f6f8;--card:#fff;--ink:#1c2330;--soft:#5f6b7c;--rule:#e2e6ec;
--first:#3568d4;--second:#d9730d;--good:#177a48;--bad:#c0362c}
@media (prefers-color-scheme:dark){:root{--page:#12151b;--card:#1b2029;--ink:#e6eaf0;--soft:#96a1b2;
--rule:#2d3441;--first:#74a0ff;--second:#f5a54a;--good:#55c98d;--bad:#ff8074}}
*{box-sizing:border-box}
body{margin:0 auto;max-width:1200px;padding:32px 24px 64px;background:var(--page);color:var(--ink);
font:14px/1.5 system-ui,sans-serif;overflow-wrap:anywhere}
h1{font-size:26px;line-height:1.25;margin:2px 0 20px}
h2{font-size:18px;margin:36px 0 12px}
h3{font-size:14px;margin:0 0 8px}
p{margin:0 0 8px}
.kind{color:var(--soft);font-size:12px;letter-spacing:.08em;text-transform:uppercase}
.note{color:var(--soft);font-size:12px;margin:4px 0 8px}
.tiles,.cards,.stack{display:grid;gap:12px}
.tiles{grid-template-columns:repeat(auto-fit,minmax(150px,1fr))}
.cards{grid-template-columns:repeat(auto-fill,minmax(min(340px,100%),1fr))}
.tile,.card{background:var(--card);border:1px solid var(--rule);border-radius:10px;padding:14px 16px;min-width:0}
.tall{grid-row:span 2}
.tile b{display:block;font-size:22px}
.tile span{color:var(--soft)}
.good b{color:var(--good)}
.bad b,.fault{color:var(--bad)}
table{border-collapse:collapse;width:100%;font-size:13px}
th,td{padding:4px 0;text-align:left;vertical-align:top;border-top:1px solid var(--rule)}
th{color:var(--soft);font-weight:400;padding-right:14px;width:38%}
.stack th{width:min(140px,30vw)}
.note span+span{margin-left:12px}
img{display:block;width:100%;border-radius:6px}
audio{display:block;width:100%;height:34px;margin:0 0 10px}
blockquote{white-space:pre-line;margin:0 0 10px;padding-left:10px;border-left:3px solid var(--first)}
summary{cursor:pointer;color:var(--soft);margin-bottom:4px}
svg{display:block;width:100%}
svg text{fill:var(--soft);font-size:10px}
.grid{stroke:var(--rule)}
.first{color:var(--first)}
.second{color:var(--second)}
.broken{color:var(--bad)}
svg rect,svg circle{fill:currentColor}
.curve{fill:none;stroke:currentColor;stroke-width:1.6;stroke-linejoin:round}
.band{fill:currentColor;opacity:.22}
)css";

}  // namespace

Html::Html(std::string_view text) {
  while (!text.empty()) {
    const std::size_t end = std::min(text.find_first_of("<>&\"'\n\r\t"), text.size());
    markup_ += printable(text.substr(0, end));
    if (end == text.size()) break;
    markup_ += fmt::format("&#{};", int{text[end]});
    text.remove_prefix(end + 1);
  }
}

Html Html::tag(const char* name, Attributes attributes, const Html& content) {
  Html element;
  element.markup_ = fmt::format("<{}", name);
  for (const auto& [key, value] : attributes)
    element.markup_ += fmt::format(R"( {}="{}")", key, Html(value).markup_);
  element.markup_ += std::string_view(name) == "img" ? ">" : fmt::format(">{}</{}>", content.markup_, name);
  return element;
}

std::string Html::page(const std::string& kind, const std::string& title, const Html& body) {
  return fmt::format(R"(<!doctype html>
<html lang="en"><head><meta charset="utf-8">{}
<meta http-equiv="Content-Security-Policy"
 content="default-src 'none'; img-src data:; media-src data:; style-src 'unsafe-inline'">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>{}</title><style>{}</style></head>
<body>{}</body></html>
)",
                     kReportSignature, Html(title).markup_, kStyle,
                     (box("kind", "shardwave · " + kind) + tag("h1", {}, title) + body).markup_);
}

Html& Html::operator+=(const Html& more) {
  markup_ += more.markup_;
  return *this;
}

Html card_section(const std::string& heading, const Html& cards) {
  return cards.empty() ? Html() : tag("h2", heading) + box("cards", cards);
}

Html card(const std::string& heading, const Html& content, bool is_tall) {
  return box(is_tall ? "card tall" : "card", tag("h3", heading) + content);
}

Html tile(const std::string& figure, const std::string& label, const char* style) {
  return Html::tag("div", {{"class", fmt::format("tile {}", style)}}, tag("b", figure) + tag("span", label));
}

Html fact_table(const std::vector<Fact>& facts) {
  Html rows;
  for (const Fact& fact : facts) rows += tag("tr", tag("th", fact.label) + tag("td", fact.text));
  return tag("table", rows);
}

std::string data_url(std::string_view media_type, std::string_view bytes) {
  std::string digits(BASE64_ENCODE_RAW_LENGTH(bytes.size()), '\0');
  base64_encode_raw(digits.data(), bytes.size(), reinterpret_cast<const std::uint8_t*>(bytes.data()));
  return fmt::format("data:{};base64,{}", media_type, digits);
}

}  // namespace shardwave
