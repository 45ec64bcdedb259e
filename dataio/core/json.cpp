#include "shardwave/dataio/core/json.h"

#include <fmt/core.h>

#include <algorithm>

#include "shardwave/dataio/core/error.h"
#include "shardwave/dataio/core/limits.h"
#include "shardwave/dataio/core/text.h"

namespace shardwave {
namespace {

#if NLOHMANN_JSON_VERSION_MINOR < 12
using DomBuilder = nlohmann::detail::json_sax_dom_parser<Json>;
#else
using DomBuilder =
    nlohmann::detail::json_sax_dom_parser<Json, nlohmann::detail::contiguous_bytes_input_adapter>;
#endif

/// Stops at a depth that would overflow the stack of a copy. A callback could too, but with one the parser
/// goes through an array again after each object in it.
class ShallowBuilder : public DomBuilder {
 public:
  using DomBuilder::DomBuilder;

  // NOLINTBEGIN(bugprone-derived-method-shadowing-base-method): sax_parse is a template.
  bool start_object(std::size_t size) { return ++depth_ <= kMaxNesting && DomBuilder::start_object(size); }
  bool start_array(std::size_t size) { return ++depth_ <= kMaxNesting && DomBuilder::start_array(size); }
  bool end_object() { return --depth_ >= 0 && DomBuilder::end_object(); }
  bool end_array() { return --depth_ >= 0 && DomBuilder::end_array(); }
  // NOLINTEND(bugprone-derived-method-shadowing-base-method)

 private:
  int depth_ = 0;
};

}  // namespace

std::string to_text(const Json& value, int indent) {
  return value.dump(indent, ' ', /*ensure_ascii=*/true, Json::error_handler_t::replace);
}

Json parse_json(std::string_view text, const std::string& file) {
  try {
    Json value;
    ShallowBuilder builder(value);
    if (Json::sax_parse(text, &builder, Json::input_format_t::json, /*strict=*/true,
                        /*ignore_comments=*/true))
      return value;
    throw DataError({.file = file}, fmt::format("values are nested more than {} deep", kMaxNesting),
                    "flatten them");
  } catch (const Json::parse_error& error) {
    const std::string_view before = text.substr(0, error.byte == 0 ? 0 : error.byte - 1);
    const bool spare_comma =
        trimmed(before).ends_with(',') && text.find_first_of("]}", before.size()) == before.size();
    throw DataError({.file = file, .line = 1 + std::ranges::count(before, '\n')}, "not valid JSON",
                    spare_comma ? "remove the comma before the closing bracket" : "fix the syntax there");
  } catch (const Json::out_of_range&) {
    throw DataError({.file = file}, "a number is too large", "fix it");
  }
}

void check_format(const Json& document, std::string_view format, int newest, const std::string& file) {
  if (!document.is_object() || document.value("format", Json()) != std::string(format) ||
      !document.value("version", Json()).is_number_integer() || document["version"] < 1) {
    throw DataError({.file = file}, fmt::format("not a {} file", format),
                    fmt::format(R"(it needs "format": "{}" and a "version" from 1)", format));
  }
  if (document["version"] > newest) {
    throw DataError({.file = file},
                    fmt::format("{} version {} is newer than version {}, the newest this shardwave reads",
                                format, to_text(document["version"]), newest),
                    "upgrade shardwave");
  }
}

std::string to_hex(std::uint64_t value) { return fmt::format("{:016x}", value); }

}  // namespace shardwave
