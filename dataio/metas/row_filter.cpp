#include "shardwave/dataio/metas/row_filter.h"

#include <fmt/core.h>

#include <algorithm>
#include <optional>
#include <utility>

#include "shardwave/dataio/core/json.h"
#include "shardwave/dataio/core/text.h"
#include "shardwave/dataio/table/fields.h"

namespace shardwave {

std::string require_field(const Metas& metas, const std::string& name) {
  if (const std::optional<std::string> field = find_field(metas, name)) return *field;
  throw UsageError({.file = metas.rows() > 0 ? metas.place(0).file : ""},
                   fmt::format("no row has the field '{}'", name), suggest_field(metas, name));
}

RowFilter::RowFilter(const std::vector<std::string>& conditions, const Metas& metas, bool old_reading)
    : metas_(metas) {
  const auto is_field = [&](const std::string& name) { return find_field(metas, name).has_value(); };
  std::vector<std::string> fields;
  fields.reserve(conditions.size());
  for (const std::string& text : conditions)
    fields.push_back(require_field(metas, conditions_.emplace_back(text, is_field, old_reading).field()));
  picker_ = FieldPicker(metas, std::move(fields));
}

std::vector<std::string> RowFilter::warnings() const {
  std::vector<std::size_t> unseen;
  for (std::size_t i = 0; i < conditions_.size(); ++i) {
    if (!conditions_[i].compares_sizes()) unseen.push_back(i);
  }
  for (std::uint64_t row = 0; row < metas_.rows() && !unseen.empty(); ++row) {
    try {
      const Json values = picker_.pick(row);
      std::erase_if(unseen, [&](std::size_t i) {
        return conditions_[i].is_met_by(values[i]) != conditions_[i].is_negated();
      });
    } catch (const DataError&) {
      continue;  // keeps() reports it.
    }
  }
  std::vector<std::string> warnings;
  warnings.reserve(unseen.size());
  for (const std::size_t i : unseen) {
    const Condition& condition = conditions_[i];
    warnings.push_back(
        fmt::format("no row has {} '{}' in '{}', so that condition keeps {}; check its spelling",
                    condition.is_pattern() ? "a value like" : "the value", excerpt(condition.operand()),
                    fields()[i], condition.is_negated() ? "all" : "none"));
  }
  return warnings;
}

bool RowFilter::keeps(std::uint64_t row) const {
  if (conditions_.empty()) return true;
  const Json values = picker_.pick(row);
  return std::ranges::equal(conditions_, values, [](const Condition& condition, const Json& value) {
    return condition.is_met_by(value);
  });
}

}  // namespace shardwave
