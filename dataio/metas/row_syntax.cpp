#include "shardwave/dataio/metas/row_syntax.h"

#include <fmt/core.h>

#include "shardwave/dataio/core/limits.h"

namespace shardwave {

std::size_t FieldTally::find(std::string_view name) {
  const auto [known, is_new] = positions_.try_emplace(std::string(name), fields_.size());
  if (!is_new) return known->second;
  if (fields_.size() == kMaxFields) {
    throw DataError({}, fmt::format("the rows have more than {} different fields", kMaxFields),
                    "write one object per row, and nest the fields that vary");
  }
  fields_.push_back({.name = known->first});
  states_.emplace_back();
  if (const NoteAs as = what_ != nullptr ? (*what_)(name) : NoteAs::kNothing; as != NoteAs::kNothing) {
    states_.back().notes = notes_.size();
    notes_.emplace_back(known->first, as, rows_);
  }
  return known->second;
}

void FieldTally::merge(const std::vector<FieldSummary>& later) {
  for (const FieldSummary& field : later) {
    const std::size_t at = find(field.name);
    fields_[at].filled += field.filled;
  }
}

}  // namespace shardwave
