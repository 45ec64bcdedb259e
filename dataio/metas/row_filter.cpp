#include "shardwave/dataio/metas/row_filter.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cmath>

#include "shardwave/dataio/core/json.h"
#include "shardwave/dataio/core/text.h"
#include "shardwave/dataio/table/fields.h"

namespace shardwave {
namespace {

/// Python and spreadsheets spell JSON's true as True and TRUE.
bool are_same_truth(std::string_view one, std::string_view other) {
  if (one.size() != other.size() || one.size() > 5) return false;
  const std::string lower = lower_case(one);
  return (lower == "true" || lower == "false") && lower == lower_case(other);
}

}  // namespace

std::string require_field(const Metas& metas, const std::string& name) {
  if (const std::optional<std::string> field = find_field(metas, name)) return *field;
  throw UsageError({.file = metas.rows() > 0 ? metas.place(0).file : ""},
                   fmt::format("no row has the field '{}'", name), suggest(name, field_names(metas)));
}

RowFilter::RowFilter(const std::vector<std::string>& conditions, const Metas& metas, bool old_reading)
    : metas_(metas), old_reading_(old_reading) {
  constexpr auto kSigns = std::to_array<std::string_view>({"==", "!=", "<=", ">=", "=", "<", ">"});
  for (const std::string_view text : conditions) {
    const std::size_t at = std::min(text.find_first_of("=!<>"), text.size());
    const auto* sign =
        std::ranges::find_if(kSigns, [&](std::string_view one) { return text.substr(at).starts_with(one); });
    if (at == 0 || sign == kSigns.end()) {
      throw UsageError({}, fmt::format("'{}' is not a condition", text),
                       "write it like lang=en or 'snr>=20'");
    }
    fields_.push_back(require_field(metas, std::string(without_quotes(trimmed(text.substr(0, at))))));
    const std::string_view written = trimmed(text.substr(at + sign->size()));
    const std::string_view value = old_reading ? written : without_quotes(written);
    const bool differs = *sign == "!=";
    const Condition& condition = conditions_.emplace_back(
        Condition{.if_less = differs || sign->starts_with('<'),
                  .if_equal = !differs && sign->ends_with('='),
                  .if_greater = differs || sign->starts_with('>'),
                  .text = std::string(value),
                  // In quotes, 007 is not 7.
                  .number = parse_number(sign->find_first_of("<>") == 0 ? value : written)});
    if (condition.if_less != condition.if_greater && !condition.number) {
      throw UsageError({}, fmt::format("'{}' compares with what is not a number", text),
                       "use = or != for text");
    }
  }
}

bool RowFilter::Condition::is_met_by_text(const std::string& spelt) const {
  if (spelt == text) return if_equal;
  const std::optional<double> own = parse_local_number(spelt);
  // Long ids that differ may be one number.
  if (!own || !number || std::isnan(*own) || (*own == *number && std::abs(*own) >= 0x1p53))
    return if_less && if_greater;
  if (*own == *number) return if_equal;
  return *own < *number ? if_less : if_greater;
}

bool RowFilter::meets(const Condition& condition, const Json& value) const {
  const bool differs = condition.if_less && condition.if_greater;
  if (value.is_null()) return differs;
  const std::string spelt = plain_text(value);
  if (old_reading_ || spelt == condition.text) return condition.is_met_by_text(spelt);
  if (are_same_truth(spelt, condition.text)) return condition.if_equal;
  const std::optional<std::vector<std::string>> items = items_of_list(value);
  if (!items) return condition.is_met_by_text(spelt);
  const auto is_met = [&](const std::string& item) { return condition.is_met_by_text(item); };
  return differs ? std::ranges::all_of(*items, is_met) : std::ranges::any_of(*items, is_met);
}

std::vector<std::string> RowFilter::warnings() const {
  std::vector<std::size_t> unseen;
  for (std::size_t i = 0; i < conditions_.size(); ++i) {
    if (conditions_[i].if_less == conditions_[i].if_greater) unseen.push_back(i);
  }
  for (std::uint64_t row = 0; row < metas_.rows() && !unseen.empty(); ++row) {
    try {
      const Json values = metas_.pick(row, fields_);
      std::erase_if(
          unseen, [&](std::size_t i) { return meets(conditions_[i], values[i]) == conditions_[i].if_equal; });
    } catch (const DataError&) {
      continue;  // keeps() reports it.
    }
  }
  std::vector<std::string> warnings;
  warnings.reserve(unseen.size());
  for (const std::size_t i : unseen) {
    warnings.push_back(
        fmt::format("no row has the value '{}' in '{}', so that condition keeps {}; check its spelling",
                    excerpt(conditions_[i].text), fields_[i], conditions_[i].if_equal ? "none" : "all"));
  }
  return warnings;
}

bool RowFilter::keeps(std::uint64_t row) const {
  if (conditions_.empty()) return true;
  const Json values = metas_.pick(row, fields_);
  return std::ranges::equal(conditions_, values, [&](const Condition& condition, const Json& value) {
    return meets(condition, value);
  });
}

}  // namespace shardwave
