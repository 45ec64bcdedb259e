#include "shardwave/dataio/remote/bucket_page.h"

#include <fmt/core.h>
#include <utf8proc.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <cstdint>
#include <utility>

#include "shardwave/dataio/core/error.h"
#include "shardwave/dataio/core/parse_whole.h"
#include "shardwave/dataio/core/text.h"
#include "shardwave/dataio/remote/url.h"

namespace shardwave {
namespace {

/// The elements of a listing have neither attributes nor children of their own name, so searching finds them.
class PageReader {
 public:
  PageReader(std::string_view xml, std::string_view prefix, const std::string& url)
      : xml_(xml), prefix_(prefix), url_(url), is_url_encoded_(text_in(xml, "EncodingType") == "url") {}

  BucketPage read() const {
    if (xml_.find("</ListBucketResult>") == std::string_view::npos) refuse("it breaks off");
    BucketPage page;
    for (std::string_view rest = xml_; const auto object = take_element(rest, "Contents");)
      page.paths.push_back({path_in(*object, "Key"), entry_in(*object)});
    for (std::string_view rest = xml_; const auto folder = take_element(rest, "CommonPrefixes");)
      page.paths.push_back({path_in(*folder, "Prefix"), {.is_folder = true}});
    if (text_in(xml_, "IsTruncated") != "true") return page;
    page.cursor = text_in(xml_, "NextContinuationToken");
    if (page.cursor.empty()) refuse("it is incomplete, and does not say how to ask for the rest");
    return page;
  }

 private:
  [[noreturn]] void refuse(std::string_view reason) const {
    throw IoError({.file = url_}, fmt::format("has a listing that cannot be used: {}", reason),
                  "check that the store and any proxy support ListObjectsV2");
  }

  /// The inside of the next such element. `rest` is left as what follows it.
  std::optional<std::string_view> take_element(std::string_view& rest, std::string_view name) const {
    const std::size_t tag = rest.find(fmt::format("<{}>", name));
    if (tag == std::string_view::npos) return std::nullopt;
    rest.remove_prefix(tag + name.size() + 2);
    const std::size_t end = rest.find(fmt::format("</{}>", name));
    if (end == std::string_view::npos) refuse(fmt::format("<{}> is not closed", name));
    return std::exchange(rest, rest.substr(end)).substr(0, end);
  }

  /// `name` is what stands between & and ;.
  std::string character_named(std::string_view name) const {
    using Entity = std::pair<std::string_view, std::string_view>;
    for (const auto& [known, character] : {Entity{"amp", "&"}, Entity{"lt", "<"}, Entity{"gt", ">"},
                                           Entity{"quot", "\""}, Entity{"apos", "'"}}) {
      if (name == known) return std::string(character);
    }
    if (!name.starts_with('#')) refuse("it has an unknown entity");
    const bool is_hex = name.starts_with("#x");
    const std::string_view digits = name.substr(is_hex ? 2 : 1);
    const std::int32_t code = parse_whole<std::int32_t>(digits, is_hex ? 16 : 10).value_or(0);
    if (code <= 0 || !utf8proc_codepoint_valid(code)) refuse("it has an invalid character");
    std::array<utf8proc_uint8_t, 4> bytes{};
    return {bytes.begin(), bytes.begin() + utf8proc_encode_char(code, bytes.data())};
  }

  std::string text_in(std::string_view xml, std::string_view name) const {
    std::string_view rest = take_element(xml, name).value_or("");
    std::string text;
    for (std::size_t mark = rest.find('&'); mark != std::string_view::npos; mark = rest.find('&')) {
      const std::size_t end = rest.find(';', mark);
      if (end == std::string_view::npos) refuse("it has an entity without an end");
      text.append(rest.substr(0, mark)).append(character_named(rest.substr(mark + 1, end - mark - 1)));
      rest.remove_prefix(end + 1);
    }
    return text.append(rest);
  }

  std::string path_in(std::string_view xml, std::string_view name) const {
    constexpr std::size_t kLongestKey = 4096;
    std::string key = text_in(xml, name);
    if (is_url_encoded_) {
      std::ranges::replace(key, '+', ' ');
      key = percent_decoded(key);
    }
    if (key.size() > kLongestKey) refuse(fmt::format("a key has more than {} bytes", kLongestKey));
    if (key.empty() || !key.starts_with(prefix_) || key.find('\0') != std::string::npos)
      refuse(fmt::format("it has the key '{}', which was not asked for", excerpt(key)));
    return key.substr(prefix_.size());
  }

  /// With the tag that a request for the object would find.
  ListedEntry entry_in(std::string_view object) const {
    const std::optional<std::uint64_t> size = parse_whole<std::uint64_t>(text_in(object, "Size"));
    if (!size) refuse("an object has no size");
    if (*size == 0) return {};
    const std::string tag = text_in(object, "ETag");
    return {.size = *size, .tag = tag.empty() || tag.ends_with('"') ? tag : fmt::format("\"{}\"", tag)};
  }

  std::string_view xml_;
  std::string_view prefix_;
  const std::string& url_;
  bool is_url_encoded_;
};

}  // namespace

std::optional<BucketPage> parse_bucket_page(std::string_view xml, std::string_view prefix,
                                            const std::string& url) {
  if (xml.find("<ListBucketResult") == std::string_view::npos) return std::nullopt;
  return PageReader(xml, prefix, url).read();
}

}  // namespace shardwave
