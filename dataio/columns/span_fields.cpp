#include "shardwave/dataio/columns/span_fields.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <iterator>
#include <utility>

#include "shardwave/dataio/columns/chosen_channels.h"
#include "shardwave/dataio/columns/cut_clips.h"
#include "shardwave/dataio/core/json.h"
#include "shardwave/dataio/metas/noted_values.h"
#include "shardwave/dataio/table/fields.h"

namespace shardwave {
namespace {

/// Manifests round their times by less than this.
constexpr double kRoundedTimesS = 0.1;

/// A time as a row has it.
struct WrittenTime {
  double number = kNoNumber;
  std::optional<TimeUnit> unit;

  bool is_set() const { return !std::isnan(number); }
  bool is_bare() const { return is_set() && !unit; }
  /// Infinite or NaN for samples if `rate_hz` is 0.
  double seconds(TimeUnit if_bare, double rate_hz) const {
    const TimeUnit own = unit.value_or(if_bare);
    return number / (own == kInSamples ? rate_hz : own.per_second);
  }
};

/// Tells choices apart that give other times. Fields that no row fills make no difference.
std::string key_of_times(const TimeFields& times, const Metas& metas, TimeUnit if_bare) {
  const std::vector<FieldSummary> all = metas.fields();
  std::string key;
  for (const auto* fields : {&times.starts, &times.durations, &times.ends}) {
    for (const TimeField& field : *fields) {
      const auto summary = std::ranges::find(all, field.name, &FieldSummary::name);
      if (summary != all.end() && summary->filled == 0) continue;
      key += fmt::format("{} {} ", to_text(field.name), field.unit.value_or(if_bare).per_second);
    }
    key += '/';
  }
  return key;
}

}  // namespace

struct SpanFields::Times {
  WrittenTime start;
  WrittenTime duration;
  WrittenTime end;
  /// At which the row says that it counts samples. 0: the file's.
  double rate_hz = 0;
  bool is_reread = false;

  double length_s(TimeUnit unit, double rate) const {
    return end.seconds(unit, rate) - (start.is_set() ? start.seconds(unit, rate) : 0);
  }

  /// The unit of a bare start and end in which they are as far apart as the duration says.
  std::optional<TimeUnit> settled_unit(std::optional<TimeUnit> given, double rate) const {
    constexpr std::array kUnits{kInSeconds, kInMilliseconds, kInSamples};
    for (const TimeUnit of_duration : kUnits) {
      for (const TimeUnit unit : kUnits) {
        const double duration_s = duration.seconds(of_duration, rate);
        const double difference_s = std::abs(length_s(given.value_or(unit), rate) - duration_s);
        if (duration_s >= 0.02 && difference_s <= std::clamp(duration_s / 50, 0.006, kRoundedTimesS) &&
            std::isfinite(duration_s))
          return given.value_or(unit);
      }
    }
    return std::nullopt;
  }
};

SpanFields::SpanFields(std::shared_ptr<const Metas> metas, const std::string& manifest,
                       const FieldNames& named, const TimeReading& reading)
    : metas_(std::move(metas)), reading_(reading), unit_(time_unit_named(reading.time_unit)) {
  const TimeFields times = choose_time_fields(*metas_, manifest, named, reading);
  offsets_end_ = times.starts.size();
  durations_end_ = offsets_end_ + times.durations.size();
  prefers_end_ = times.prefers_end;
  for (const auto* fields : {&times.starts, &times.durations, &times.ends})
    std::ranges::copy(*fields, std::back_inserter(fields_));
  std::ranges::transform(fields_, std::back_inserter(names_), &TimeField::name);
  picker_ = FieldPicker(*metas_, names_);
  if (reading.old_reading) return;

  const TimeFields old =
      choose_time_fields(*metas_, manifest, named, {.old_reading = true, .among = reading.among});
  is_reread_ =
      key_of_times(times, *metas_, unit_.value_or(kInSeconds)) != key_of_times(old, *metas_, kInSeconds);
  const auto add = [&](std::initializer_list<const char*> names) -> std::optional<std::size_t> {
    for (const char* name : names) {
      const std::optional<std::string> field = find_field(*metas_, name);
      if (!field || (reading.among && std::ranges::count(*reading.among, *field) == 0)) continue;
      names_.push_back(*field);
      return names_.size() - 1;
    }
    return std::nullopt;
  };
  if (!fields_.empty()) rate_at_ = add({"sample_rate", "sampling_rate", "sr"});
  channels_at_ = add({kChannelSelectorField});
  picker_ = FieldPicker(*metas_, names_);
}

SpanFields SpanFields::without_channels() const {
  SpanFields others = *this;
  if (std::exchange(others.channels_at_, std::nullopt)) others.names_.pop_back();
  others.picker_ = FieldPicker(*metas_, others.names_);
  return others;
}

RowSpans SpanFields::spans(bool was_whole) const {
  if (names_.empty()) return {};
  RowSpans spans{
      .key = fmt::format("{} {} {} {} {} {}", to_text(names_), offsets_end_, durations_end_, prefers_end_,
                         unit_.value_or(TimeUnit{-1}).per_second, reading_.old_reading),
      .of = *this,
      .was_whole = was_whole,
      .remedy =
          fmt::format("fix or remove the row; offsets are in seconds unless their names say "
                      "otherwise or {} (or ms) is set, and {} turns them off",
                      reading_.setting("time_unit", "samples"), reading_.setting("offset_field", kNoField))};
  if (offsets_end_ > 0 && !reading_.old_reading) {
    spans.revised = [of = spans.of, was_whole](const FileTable& files) {
      return without_times_of_origin(files, of, was_whole);
    };
  }
  return spans;
}

template <class TimeAt>
SpanFields::Times SpanFields::times_from(const TimeAt& time_at) const {
  std::size_t at = 0;
  const auto first_time = [&](std::size_t begin, std::size_t end, bool is_needed = true) {
    for (at = begin; at < end; ++at) {
      if (const WrittenTime time = time_at(at, is_needed); time.is_set()) return time;
    }
    return WrittenTime{};
  };
  Times times{.start = first_time(0, offsets_end_)};
  const std::size_t start_at = at;
  times.duration = first_time(offsets_end_, durations_end_);
  // NeMo's way to say "up to the end". In a table of events it is an instant.
  if (times.duration.number == 0 && !reading_.old_reading &&
      (!times.start.is_set() || TimeName(names_[start_at]).role == TimeRole::kOffset)) {
    times.duration = {};
    times.is_reread = true;
  }
  times.end = first_time(durations_end_, fields_.size(), !times.duration.is_set());
  return times;
}

SpanFields::Times SpanFields::times_in(const Json& values, std::uint64_t row) const {
  bool has_clock = false;
  Times times = times_from([&](std::size_t i, bool is_needed) -> WrittenTime {
    if (values[i].is_string() && !reading_.old_reading) {
      if (const std::optional<double> seconds = parse_clock(values[i].get_ref<const std::string&>())) {
        has_clock = true;
        return {*seconds, kInSeconds};
      }
    }
    try {
      return {number_in(values[i], names_[i], *metas_, row).value_or(kNoNumber), fields_[i].unit};
    } catch (const DataError&) {
      if (is_needed) throw;
      return {};
    }
  });
  times.is_reread = times.is_reread || has_clock;
  // Some write kilohertz.
  if (rate_at_) times.rate_hz = parse_local_number(plain_text(values[*rate_at_])).value_or(0);
  if (!(times.rate_hz >= 1000)) times.rate_hz = 0;
  return times;
}

std::optional<TimeSpan> SpanFields::span_from(const Times& times, const AudioFormat& file) const {
  const double rate = times.rate_hz > 0 ? times.rate_hz : file.sample_rate_hz;
  TimeUnit unit = unit_.value_or(kInSeconds);
  TimeSpan span{.is_unit_assumed = !unit_ && (times.start.is_bare() || times.end.is_bare() ||
                                              (times.duration.is_bare() && !times.end.is_set())),
                .is_reread = times.is_reread};
  bool uses_end = times.end.is_set();
  if (uses_end && times.duration.is_set()) {
    const double duration_s = times.duration.seconds(unit, rate);
    const bool agrees = std::abs(times.length_s(unit, rate) - duration_s) <= kRoundedTimesS;
    if (!agrees && (reading_.old_reading || file.sample_rate_hz == 0)) return std::nullopt;
    if (agrees) {
      uses_end = prefers_end_;
    } else if (const std::optional<TimeUnit> settled = times.settled_unit(unit_, rate)) {
      unit = *settled;
      span = {.is_reread = true};
    } else if (is_as_long_as({.duration_s = times.duration.seconds(kInSeconds, rate),
                              .is_unit_assumed = times.duration.is_bare()},
                             file)) {
      span.is_reread = true;  // The duration is that of the file.
    } else {
      return std::nullopt;
    }
  }
  if (times.start.is_set()) span.offset_s = times.start.seconds(unit, rate);
  if (uses_end) {
    span.duration_s = times.length_s(unit, rate);
  } else if (times.duration.is_set()) {
    span.duration_s = times.duration.seconds(unit, rate);
  }
  if (rate == 0 && !std::isfinite(span.offset_s.value_or(0) + span.duration_s.value_or(0)))
    return std::nullopt;
  return span;
}

TimeSpan SpanFields::operator()(std::uint64_t row, const AudioFormat& file) const {
  if (names_.empty()) return {};
  const Json values = picker_.pick(row);
  const Times times = times_in(values, row);
  std::optional<TimeSpan> span = span_from(times, file);
  if (!span) {
    throw DataError(metas_->place(row), "its duration is not the time from its start to its end",
                    fmt::format("say which counts, by {} or {}, and give their unit as in {}",
                                reading_.setting("duration_field", names_[offsets_end_]),
                                reading_.setting("end_field", names_[durations_end_]),
                                reading_.setting("time_unit", "samples")));
  }
  if (unit_ == kInSamples && times.duration.is_bare() && !times.end.is_set() &&
      times.duration.number != std::round(times.duration.number)) {
    throw DataError(metas_->place(row),
                    fmt::format("a duration of {} is no number of samples", times.duration.number),
                    "give its field a name with the unit, such as duration_s");
  }
  if (channels_at_)
    span->channels.order = selected_by_nemo(values[*channels_at_], file.channels, metas_->place(row));
  return std::move(*span);
}

TimeSpan SpanFields::operator()(std::uint64_t row) const {
  if (fields_.empty()) return {};
  const std::optional<TimeSpan> span = span_from(times_in(picker_.pick(row), row), {});
  return span && !span->may_have_another_unit() ? *span : TimeSpan{};
}

std::vector<std::optional<TimeSpan>> SpanFields::plain(const NotedValues& notes, std::uint64_t first,
                                                       std::uint64_t count) const {
  std::vector<std::optional<TimeSpan>> spans(count);
  // The notes have only whole fields.
  if (channels_at_ || picker_.has_nested_names()) return spans;
  std::vector<std::vector<double>> numbers;
  numbers.reserve(fields_.size());
  for (const TimeField& field : fields_) numbers.push_back(notes.numbers(field.name, first, count));
  for (std::uint64_t row = 0; row < count; ++row) {
    bool is_odd = false;
    const Times times = times_from([&](std::size_t i, bool /*is_needed*/) {
      is_odd = is_odd || numbers[i][row] == kOddNumber;
      return WrittenTime{numbers[i][row], fields_[i].unit};
    });
    if (!is_odd) spans[row] = span_from(times, {});
  }
  return spans;
}

}  // namespace shardwave
