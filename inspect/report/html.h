#pragma once

#include <initializer_list>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "shardwave/inspect/summary/wording.h"

namespace shardwave {

/// Markup. Text gets into it only by being escaped, so that a caption can never become a tag.
class Html {
 public:
  using Attributes = std::initializer_list<std::pair<const char*, std::string>>;

  Html() = default;
  // NOLINTBEGIN(misc-explicit-constructor): text may stand wherever markup may, and is escaped on the way.
  Html(std::string_view text);
  Html(const std::string& text) : Html(std::string_view(text)) {}
  Html(const char* text) : Html(std::string_view(text)) {}
  // NOLINTEND(misc-explicit-constructor)

  static Html tag(const char* name, Attributes attributes, const Html& content = {});
  /// The whole page, with its style.
  static std::string page(const std::string& kind, const std::string& title, const Html& body);

  bool empty() const { return markup_.empty(); }
  Html& operator+=(const Html& more);
  friend Html operator+(Html first, const Html& second) { return std::move(first += second); }

 private:
  std::string markup_;
};

inline Html tag(const char* name, const Html& content) { return Html::tag(name, {}, content); }
/// A div of that class.
inline Html box(const char* style, const Html& content) {
  return Html::tag("div", {{"class", style}}, content);
}

/// A heading and a grid of cards. Nothing if there are none.
Html card_section(const std::string& heading, const Html& cards);
Html card(const std::string& heading, const Html& content, bool is_tall = false);
/// A headline figure.
Html tile(const std::string& figure, const std::string& label, const char* style = "");
Html fact_table(const std::vector<Fact>& facts);

std::string data_url(std::string_view media_type, std::string_view bytes);

}  // namespace shardwave
