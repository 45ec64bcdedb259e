#include "shardwave/dataio/columnar/partitions.h"

#include <algorithm>
#include <cstdint>
#include <filesystem>
#include <optional>
#include <string_view>
#include <utility>

#include "shardwave/dataio/columnar/values/cursor.h"
#include "shardwave/dataio/core/json.h"
#include "shardwave/dataio/core/parse_whole.h"
#include "shardwave/dataio/core/text.h"
#include "shardwave/dataio/remote/url.h"

namespace shardwave::columnar {
namespace {

constexpr std::string_view kNullPartition = "__HIVE_DEFAULT_PARTITION__";

std::map<std::string, std::string> partitions_in(const std::string& name) {
  std::map<std::string, std::string> values;
  for (const std::filesystem::path& folder : std::filesystem::path(name).parent_path()) {
    const std::string_view text = folder.native();
    const std::size_t sign = text.find('=');
    if (sign == 0 || sign == std::string_view::npos) continue;
    values[valid_utf8(percent_decoded(text.substr(0, sign)))] =
        valid_utf8(percent_decoded(text.substr(sign + 1)));
  }
  return values;
}

std::optional<std::int64_t> plain_integer(const std::string& text) {
  const auto number = parse_whole<std::int64_t>(text);
  return number && std::to_string(*number) == text ? number : std::nullopt;
}

}  // namespace

Partitions::Partitions(const std::vector<std::string>& names) {
  for (const std::string& name : names) {
    for (const auto& [key, text] : partitions_in(name)) {
      bool& has_numbers = has_numbers_.try_emplace(key, true).first->second;
      has_numbers = has_numbers && (text == kNullPartition || plain_integer(text).has_value());
    }
  }
}

void Partitions::add_to(FileScan& scan, const std::string& name) const {
  std::string added;
  for (const auto& [key, text] : partitions_in(name)) {
    if (std::ranges::count(scan.fields, key, &FieldSummary::name) > 0) continue;
    Json value;
    if (text != kNullPartition)
      value = has_numbers_.at(key) ? Json(plain_integer(text).value_or(0)) : Json(text);
    scan.fields.push_back({key, value.is_null() ? 0 : scan.rows});
    std::string packed;
    Json::to_msgpack(value, packed);
    put_text(added, packed);
  }
  if (added.empty()) return;
  std::string values;
  for (Cursor in(scan.values); !in.is_done();) put_text(values, std::string(in.text()).append(added));
  scan.values = std::move(values);
}

}  // namespace shardwave::columnar
