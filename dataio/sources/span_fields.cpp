#include "shardwave/dataio/sources/span_fields.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <utility>

#include "shardwave/dataio/core/json.h"
#include "shardwave/dataio/metas/fields.h"
#include "shardwave/dataio/metas/noted_values.h"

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

template <class NumberAt>
void SpanFields::fill(TimeSpan& span, const NumberAt& number_at) const {
  const auto first_number = [&](std::size_t begin, std::size_t end) {
    double number = kNoNumber;
    for (std::size_t i = begin; i < end && std::isnan(number); ++i) number = number_at(i);
    return number;
  };
  const double offset_s = first_number(0, offsets_end_);
  double duration_s = first_number(offsets_end_, durations_end_);
  if (std::isnan(duration_s))
    duration_s = first_number(durations_end_, fields_.size()) - (std::isnan(offset_s) ? 0 : offset_s);
  if (!std::isnan(offset_s)) span.offset_s = offset_s;
  if (!std::isnan(duration_s)) span.duration_s = duration_s;
}

TimeSpan SpanFields::operator()(std::uint64_t row) const {
  if (fields_.empty()) return {};
  const Json values = metas_->pick(row, fields_);
  TimeSpan span;
  fill(span,
       [&](std::size_t i) { return number_in(values[i], fields_[i], *metas_, row).value_or(kNoNumber); });
  return span;
}

std::vector<std::optional<TimeSpan>> SpanFields::plain(const NotedValues& notes, std::uint64_t first,
                                                       std::uint64_t count) const {
  std::vector<std::vector<double>> numbers;
  numbers.reserve(fields_.size());
  for (const std::string& field : fields_) numbers.push_back(notes.numbers(field, first, count));
  std::vector<std::optional<TimeSpan>> spans(count);
  for (std::uint64_t row = 0; row < count; ++row) {
    bool is_odd = false;
    fill(spans[row].emplace(), [&](std::size_t i) {
      const double number = numbers[i][row];
      is_odd = is_odd || number == kOddNumber;
      return number;
    });
    if (is_odd) spans[row].reset();
  }
  return spans;
}

}  // namespace shardwave
