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
  if (!named.duration.empty() && !named.end.empty())
    throw UsageError({}, "--duration-field and --end-field both say where a row ends", "choose one");
  durations_end_ = named.end.empty() ? add(FieldRole::kDuration, named.duration) : offsets_end_;
  if (!named.end.empty() || (offsets_end_ > 0 && named.duration.empty())) add(FieldRole::kEnd, named.end);
  for (const std::string& field : fields_) units_per_second_.push_back(counts_milliseconds(field) ? 1000 : 1);
}

void SpanFields::warn_of_lone_end(const std::string& manifest, const OpenOptions& options) const {
  if (!fields_.empty() || options.fields.names_times()) return;
  for (const std::string& field : fields_for(FieldRole::kEnd, "", *metas_, manifest)) {
    options.observer.warn(fmt::format(
        "{}: has '{}' but no start, so rows are whole files; pass --end-field with its name, or none",
        manifest, field));
  }
}

std::string SpanFields::key() const {
  return fmt::format("{} {} {}", to_text(fields_), offsets_end_, durations_end_);
}

template <class NumberAt>
bool SpanFields::fill(TimeSpan& span, const NumberAt& number_at) const {
  const auto first_number = [&](std::size_t begin, std::size_t end, bool is_needed = true) {
    double number = kNoNumber;
    for (std::size_t i = begin; i < end && std::isnan(number); ++i)
      number = number_at(i, is_needed) / units_per_second_[i];
    return number;
  };
  const double offset_s = first_number(0, offsets_end_);
  double duration_s = first_number(offsets_end_, durations_end_);
  const double to_end_s = first_number(durations_end_, fields_.size(), std::isnan(duration_s)) -
                          (std::isnan(offset_s) ? 0 : offset_s);
  if (std::isnan(duration_s)) duration_s = to_end_s;
  if (!std::isnan(offset_s)) span.offset_s = offset_s;
  if (!std::isnan(duration_s)) span.duration_s = duration_s;
  constexpr double kRoundingS = 0.1;
  return !(std::abs(to_end_s - duration_s) > kRoundingS);
}

TimeSpan SpanFields::operator()(std::uint64_t row) const {
  if (fields_.empty()) return {};
  const Json values = metas_->pick(row, fields_);
  TimeSpan span;
  const auto number_at = [&](std::size_t i, bool is_needed) {
    try {
      return number_in(values[i], fields_[i], *metas_, row).value_or(kNoNumber);
    } catch (const DataError&) {
      if (is_needed) throw;
      return kNoNumber;
    }
  };
  if (fill(span, number_at)) return span;
  throw DataError(metas_->place(row), "its duration is not the time from its start to its end",
                  "say which counts, by --duration-field or --end-field");
}

std::vector<std::optional<TimeSpan>> SpanFields::plain(const NotedValues& notes, std::uint64_t first,
                                                       std::uint64_t count) const {
  std::vector<std::vector<double>> numbers;
  numbers.reserve(fields_.size());
  for (const std::string& field : fields_) numbers.push_back(notes.numbers(field, first, count));
  std::vector<std::optional<TimeSpan>> spans(count);
  for (std::uint64_t row = 0; row < count; ++row) {
    bool is_odd = false;
    const bool agrees = fill(spans[row].emplace(), [&](std::size_t i, bool /*is_needed*/) {
      const double number = numbers[i][row];
      is_odd = is_odd || number == kOddNumber;
      return number;
    });
    if (is_odd || !agrees) spans[row].reset();
  }
  return spans;
}

}  // namespace shardwave
