#include "shardwave/dataio/core/json.h"

#include <fmt/core.h>

#include <algorithm>

#include "shardwave/dataio/core/error.h"
#include "shardwave/dataio/core/limits.h"
#include "shardwave/dataio/core/text.h"

namespace shardwave {

std::string to_text(const Json& value, int indent) {
  return value.dump(indent, ' ', /*ensure_ascii=*/true, Json::error_handler_t::replace);
}

Json parse_json(std::string_view text, const std::string& file) {
  // With a callback, the parser goes through an array again after each object in it. So for a long text, such
  // as a list of shards, that pass keeps no objects, and a second one makes the value.
  const bool is_long = text.size() > (1U << 14U);
  const auto limit_depth = [&](int depth, Json::parse_event_t event, Json&) {
    if (depth > kMaxNesting) {
      throw DataError({.file = file}, fmt::format("values are nested more than {} deep", kMaxNesting),
                      "flatten them");
    }
    return !is_long || event != Json::parse_event_t::object_end;
  };
  const auto parse = [&](const Json::parser_callback_t& callback) {
    return Json::parse(text, callback, /*allow_exceptions=*/true, /*ignore_comments=*/true);
  };
  try {
    Json value = parse(limit_depth);
    if (is_long) value = parse(nullptr);
    return value;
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
