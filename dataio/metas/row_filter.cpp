#include "shardwave/dataio/metas/row_filter.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cmath>

#include "shardwave/dataio/core/json.h"
#include "shardwave/dataio/core/text.h"
#include "shardwave/dataio/metas/fields.h"

namespace shardwave {

std::string require_field(const Metas& metas, const std::string& name) {
  if (const std::optional<std::string> field = find_field(metas, name)) return *field;
  throw UsageError({}, fmt::format("no row has the field '{}'", name), suggest(name, field_names(metas)));
}

RowFilter::RowFilter(const std::vector<std::string>& conditions, const Metas& metas) : metas_(metas) {
  constexpr auto kSigns = std::to_array<std::string_view>({"==", "!=", "<=", ">=", "=", "<", ">"});
  for (const std::string_view text : conditions) {
    const std::size_t at = std::min(text.find_first_of("=!<>"), text.size());
    const auto* sign =
        std::ranges::find_if(kSigns, [&](std::string_view one) { return text.substr(at).starts_with(one); });
    if (at == 0 || sign == kSigns.end()) {
      throw UsageError({}, fmt::format("'{}' is not a condition", text),
                       "write it like lang=en or 'snr>=20'");
    }
    fields_.push_back(require_field(metas, std::string(trimmed(text.substr(0, at)))));
    const std::string_view value = trimmed(text.substr(at + sign->size()));
    const bool differs = *sign == "!=";
    const Condition& condition =
        conditions_.emplace_back(Condition{.if_less = differs || sign->starts_with('<'),
                                           .if_equal = !differs && sign->ends_with('='),
                                           .if_greater = differs || sign->starts_with('>'),
                                           .text = std::string(value),
                                           .number = parse_number(value)});
    if (condition.if_less != condition.if_greater && !condition.number) {
      throw UsageError({}, fmt::format("'{}' compares with what is not a number", text),
                       "use = or != for text");
    }
  }
}

bool RowFilter::Condition::is_met_by(const Json& value) const {
  if (value.is_null()) return if_less && if_greater;
  const std::string spelt = plain_text(value);
  if (spelt == text) return if_equal;
  const std::optional<double> own = parse_local_number(spelt);
  // Long ids that differ may be one number.
  if (!own || !number || std::isnan(*own) || (*own == *number && std::abs(*own) >= 0x1p53))
    return if_less && if_greater;
  if (*own == *number) return if_equal;
  return *own < *number ? if_less : if_greater;
}

bool RowFilter::keeps(std::uint64_t row) const {
  if (conditions_.empty()) return true;
  const Json values = metas_.pick(row, fields_);
  return std::ranges::equal(conditions_, values, [](const Condition& condition, const Json& value) {
    return condition.is_met_by(value);
  });
}

}  // namespace shardwave
