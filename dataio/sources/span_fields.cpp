#include "shardwave/dataio/sources/span_fields.h"

#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "shardwave/dataio/core/json.h"
#include "shardwave/dataio/metas/fields.h"

namespace shardwave {

SpanFields::SpanFields(std::shared_ptr<const Metas> metas, const std::string& manifest,
                       const FieldNames& named)
    : metas_(std::move(metas)) {
  const auto add = [&](FieldRole role, const std::string& name) {
    std::ranges::move(fields_for(role, name, *metas_, manifest), std::back_inserter(fields_));
    return fields_.size();
  };
  offsets_end_ = add(FieldRole::kOffset, named.offset);
  durations_end_ = add(FieldRole::kDuration, named.duration);
  if (offsets_end_ > 0 && named.duration.empty()) add(FieldRole::kEnd, "");
}

std::string SpanFields::key() const {
  return fmt::format("{} {} {}", to_text(fields_), offsets_end_, durations_end_);
}

TimeSpan SpanFields::operator()(std::uint64_t row) const {
  if (fields_.empty()) return {};
  const Json values = metas_->pick(row, fields_);
  const auto first_number = [&](std::size_t begin, std::size_t end) {
    std::optional<double> number;
    for (std::size_t i = begin; i < end && !number; ++i)
      number = number_in(values[i], fields_[i], *metas_, row);
    return number;
  };
  TimeSpan span{.offset_s = first_number(0, offsets_end_),
                .duration_s = first_number(offsets_end_, durations_end_)};
  if (span.duration_s) return span;
  if (const std::optional<double> end_s = first_number(durations_end_, fields_.size())) {
    span.duration_s = *end_s - span.offset_s.value_or(0);
  }
  return span;
}

}  // namespace shardwave
