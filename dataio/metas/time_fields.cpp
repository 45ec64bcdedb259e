#include "shardwave/dataio/metas/time_fields.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <iterator>
#include <tuple>

#include "shardwave/dataio/core/json.h"
#include "shardwave/dataio/core/text.h"
#include "shardwave/dataio/stores/stores.h"
#include "shardwave/dataio/table/fields.h"

namespace shardwave {
namespace {

/// A field whose name speaks of time.
struct TimeCandidate {
  std::string field;
  TimeName name;
  std::uint64_t filled = 0;
  /// Its place among the usual names of its role, which go before all others.
  std::optional<std::size_t> rank;
  /// It is an offset beside an onset.
  bool ends_onset = false;
  /// Of a sample of its values.
  bool has_times = false;
  bool has_dates = false;
  bool has_others = false;

  bool may_hold_times() const { return has_times || (!has_dates && !has_others); }
};

using TimeCandidates = std::vector<TimeCandidate>;

bool is_unix_time(double number, const TimeName& name) {
  if (name.role == TimeRole::kMoment) return number >= 1e7;
  const bool is_recent = (number >= 9e8 && number < 4e9) || (number >= 9e11 && number < 4e12);
  return is_recent && name.role != TimeRole::kOffset &&
         (!name.unit || name.unit == kInSeconds || name.unit == kInMilliseconds);
}

void note_value(const Json& value, bool counts_samples, TimeCandidate& candidate) {
  const std::string text(trimmed(plain_text(value)));
  if (is_missing_value(value) || text.empty()) return;
  const std::optional<double> number = parse_number(text);
  // A "time" of 14:30 is that of the day.
  const bool is_time_of_day = candidate.name.role == TimeRole::kMoment && !number &&
                              (!parse_clock(text) || text.find_first_of(".,") == std::string::npos);
  if (is_date(text) || is_time_of_day ||
      (number && !counts_samples && is_unix_time(*number, candidate.name))) {
    candidate.has_dates = true;
  } else if ((number && std::isfinite(*number)) || text.find_first_of("0123456789") == 0 ||
             text.starts_with("PT")) {
    candidate.has_times = true;
  } else {
    candidate.has_others = true;
  }
}

bool is_start(const TimeCandidate& candidate) {
  return candidate.name.role == TimeRole::kStart || candidate.name.role == TimeRole::kOffset;
}

bool is_end(const TimeCandidate& candidate) { return candidate.name.role == TimeRole::kEnd; }

class TimeFieldChooser {
 public:
  TimeFieldChooser(const Metas& metas, const std::string& file, const FieldNames& named,
                   const TimeReading& reading)
      : metas_(metas),
        file_(file),
        named_(named),
        reading_(reading),
        unit_(time_unit_named(reading.time_unit)) {}

  TimeFields choose() && {
    chosen_ = {
        .starts = given(named_.offset), .durations = given(named_.duration), .ends = given(named_.end)};
    gather();
    look_at_values();
    take_offsets_as_ends();
    if (named_.offset.empty()) choose_starts();
    if (named_.duration.empty() && named_.end.empty()) choose_ends();
    if (reading_.refuses) {
      refuse_unread();
      refuse_unknown_units();
    }
    return std::move(chosen_);
  }

 private:
  std::vector<TimeField> given(const std::string& name) const {
    if (name.empty()) return {};
    std::vector<TimeField> fields;
    for (const std::string& field : fields_for(FieldRole::kOffset, name, metas_, file_))
      fields.push_back({field, TimeName(field).unit});
    return fields;
  }

  bool is_chosen(const std::string& field) const {
    const auto has_it = [&](const auto& fields) {
      return std::ranges::count(fields, field, &TimeField::name) > 0;
    };
    return has_it(chosen_.starts) || has_it(chosen_.durations) || has_it(chosen_.ends);
  }

  void gather() {
    std::vector<std::string> usual;
    for (const FieldRole role : {FieldRole::kOffset, FieldRole::kDuration, FieldRole::kEnd})
      std::ranges::move(fields_for(role, "", metas_, file_), std::back_inserter(usual));
    for (const FieldSummary& field : metas_.fields()) {
      TimeCandidate candidate{.field = field.name, .name = TimeName(field.name), .filled = field.filled};
      if (candidate.name.role == TimeRole::kNone || field.filled == 0 || is_chosen(field.name) ||
          (reading_.among && std::ranges::count(*reading_.among, field.name) == 0))
        continue;
      if (const auto at = std::ranges::find(usual, field.name); at != usual.end())
        candidate.rank = at - usual.begin();
      candidates_.push_back(std::move(candidate));
    }
    // Samples come last, since they may have been counted at another rate than the file has now.
    std::ranges::sort(candidates_, {}, [&](const TimeCandidate& one) {
      return std::tuple(one.rank.value_or(usual.size()), !one.name.subject.empty(), one.name.lacks_unit,
                        one.name.unit == kInSamples, one.field);
    });
  }

  /// Drops dates, and under names that are not the usual ones also text.
  void look_at_values() {
    std::vector<std::string> fields;
    std::ranges::transform(candidates_, std::back_inserter(fields), &TimeCandidate::field);
    if (std::ranges::all_of(fields,
                            [](const auto& field) { return field == "offset" || field == "duration"; }))
      return;
    const std::uint64_t count = std::min<std::uint64_t>(metas_.rows(), 128);
    for (std::uint64_t i = 0; i < count; ++i) {
      try {
        const Json values = metas_.pick(i * metas_.rows() / count, fields);
        for (std::size_t k = 0; k < fields.size(); ++k)
          note_value(values[k], unit_ == kInSamples, candidates_[k]);
      } catch (const DataError&) {
        continue;  // Reading the row reports it.
      }
    }
    std::erase_if(candidates_, [](const TimeCandidate& one) {
      return !one.may_hold_times() && (one.has_dates || !one.rank);
    });
  }

  void take_offsets_as_ends() {
    std::vector<std::string> subjects;
    for (const TimeCandidate& one : candidates_) {
      if (one.name.is_onset && one.name.is_clear) subjects.push_back(one.name.subject);
    }
    for (const TimeField& start : chosen_.starts) {
      if (const TimeName name(start.name); name.is_onset) subjects.push_back(name.subject);
    }
    const bool has_other_end = std::ranges::any_of(candidates_, [](const TimeCandidate& one) {
      return one.name.is_clear && (is_end(one) || one.name.role == TimeRole::kDuration);
    });
    for (TimeCandidate& one : candidates_) {
      if (one.name.role != TimeRole::kOffset || subjects.empty()) continue;
      if (has_other_end && std::ranges::count(subjects, one.name.subject) == 0) continue;
      one.name.role = TimeRole::kEnd;
      one.rank.reset();
      one.ends_onset = true;
    }
  }

  bool has_unit(const TimeCandidate& one) const { return !one.name.lacks_unit || unit_; }

  /// Adds the candidates that `serves` accepts, and stops adding unusual ones once all rows are served.
  template <class Serves>
  void take(std::vector<TimeField>& fields, const Serves& serves) {
    bool serves_all = false;
    for (const TimeCandidate& one : candidates_) {
      if (!serves(one) || !has_unit(one) || (serves_all && !one.rank)) continue;
      fields.push_back({one.field, one.name.unit});
      serves_all = serves_all || one.filled == metas_.rows();
    }
  }

  void choose_starts() {
    TimeCandidates clear;
    std::ranges::copy_if(candidates_, std::back_inserter(clear), [&](const TimeCandidate& one) {
      return is_start(one) && one.name.is_clear && has_unit(one);
    });
    if (clear.empty()) return;
    // An event's onset and offset are one span, and a start beside them is another.
    const auto is_rival = [](const TimeCandidate& one) {
      return !one.name.is_onset && one.name.subject.empty() && one.name.unit != kInSamples;
    };
    const auto ends_plain_onset = [](const TimeCandidate& one) {
      return one.ends_onset && one.name.subject.empty();
    };
    if (std::ranges::any_of(candidates_, ends_plain_onset) && std::ranges::any_of(clear, is_rival)) return;
    const std::string& subject = clear.front().name.subject;
    // Of "clip_start" and "event_start", either may be meant.
    if (!subject.empty() && clear.back().name.subject != subject) return;
    take(chosen_.starts, [&](const TimeCandidate& one) {
      return is_start(one) && one.name.is_clear && one.name.subject == subject;
    });
  }

  void choose_ends() {
    const bool has_start = !chosen_.starts.empty();
    const TimeName start(has_start ? chosen_.starts.front().name : "");
    const auto goes_with_start = [&](const TimeCandidate& one, TimeRole role) {
      return one.name.role == role &&
             ((one.name.is_clear && one.name.subject.empty()) ||
              (has_start && one.name.subject == start.subject && one.name.is_clear == start.is_clear));
    };
    take(chosen_.durations,
         [&](const TimeCandidate& one) { return goes_with_start(one, TimeRole::kDuration); });
    if (!has_start) return;
    for (const bool of_onset : {start.is_onset, !start.is_onset}) {
      if (!chosen_.ends.empty()) break;
      take(chosen_.ends, [&](const TimeCandidate& one) {
        return one.ends_onset == of_onset && goes_with_start(one, TimeRole::kEnd);
      });
    }
    if (chosen_.durations.empty() && chosen_.ends.empty()) {
      take(chosen_.durations, [&](const TimeCandidate& one) {
        return goes_with_start(one, TimeRole::kLength) && one.name.unit == start.unit;
      });
    }
    const auto are_usual = [](FieldRole role, const std::vector<TimeField>& fields) {
      return fields.empty() || may_serve(role, "", fields.front().name);
    };
    chosen_.prefers_end = !are_usual(FieldRole::kDuration, chosen_.durations) ||
                          (named_.offset.empty() && !are_usual(FieldRole::kOffset, chosen_.starts));
  }

  void refuse_unread() const {
    const bool lacks_start = named_.offset.empty() && chosen_.starts.empty();
    const bool names_end = !named_.duration.empty() || !named_.end.empty();
    const bool lacks_end =
        !names_end && !chosen_.starts.empty() && chosen_.durations.empty() && chosen_.ends.empty();
    const auto unread = [&](const auto& is_wanted) {
      const auto found = std::ranges::find_if(candidates_, [&](const TimeCandidate& one) {
        return is_wanted(one) && one.may_hold_times() && !is_chosen(one.field);
      });
      return found == candidates_.end() ? nullptr : &*found;
    };
    const auto may_start = [](const TimeCandidate& one) {
      return is_start(one) || one.name.role == TimeRole::kMoment;
    };
    if (const TimeCandidate* one = lacks_start ? unread(may_start) : nullptr)
      throw UnreadStart(refusal(*one, "looks like a time, but may or may not be where a row starts",
                                "offset_field", "offset_field"),
                        one->field);
    if (const TimeCandidate* one = lacks_start && !names_end ? unread(is_end) : nullptr) {
      throw refusal(*one,
                    fmt::format("looks like an end, but no start is known (name one by {})",
                                reading_.setting("offset_field", "NAME")),
                    "end_field", "end_field");
    }
    if (!lacks_end) return;
    if (const TimeCandidate* one = unread([&](const TimeCandidate& other) { return !may_start(other); })) {
      throw refusal(*one, "looks like a time, but may or may not be where a row ends",
                    is_end(*one) ? "end_field" : "duration_field", "end_field");
    }
    refuse_offset_beside_start();
  }

  void refuse_offset_beside_start() const {
    if (!named_.offset.empty()) return;
    const auto clear = [&](TimeRole role) {
      return std::ranges::find_if(
          candidates_, [&](const TimeCandidate& one) { return one.name.role == role && one.name.is_clear; });
    };
    const auto start = clear(TimeRole::kStart);
    const auto offset = clear(TimeRole::kOffset);
    if (start == candidates_.end() || offset == candidates_.end() ||
        start->filled + offset->filled <= metas_.rows())
      return;
    throw UsageError({.file = file_},
                     fmt::format("'{}' beside '{}' may be where a row starts or where it ends", offset->field,
                                 start->field),
                     fmt::format("say which by {}, or by {}", reading_.setting("offset_field", offset->field),
                                 reading_.setting("end_field", offset->field)));
  }

  /// A duration beside an end tells the unit row by row.
  void refuse_unknown_units() const {
    if (unit_ || (!chosen_.durations.empty() && !chosen_.ends.empty())) return;
    for (const auto* fields : {&chosen_.starts, &chosen_.durations, &chosen_.ends}) {
      if (fields->empty() || !TimeName(fields->front().name).lacks_unit) continue;
      throw UsageError(
          {.file = file_}, fmt::format("'{}' does not say what it counts", fields->front().name),
          fmt::format("set {}, or write it in seconds", reading_.setting("time_unit", "samples")));
    }
  }

  UsageError refusal(const TimeCandidate& one, std::string_view finding, std::string_view id,
                     std::string_view off_id) const {
    const std::string unit = has_unit(one) ? "" : " and " + reading_.setting("time_unit", "samples");
    return {{.file = file_},
            fmt::format("'{}' {}", one.field, finding),
            fmt::format("use it by {}{}, or turn it off by {} ({} passes over it too)",
                        reading_.setting(id, one.field), unit, reading_.setting(off_id, kNoField),
                        option("old_reading", "true"))};
  }

  const Metas& metas_;
  const std::string& file_;
  const FieldNames& named_;
  const TimeReading& reading_;
  std::optional<TimeUnit> unit_;
  TimeCandidates candidates_;
  TimeFields chosen_;
};

/// 0.1.0 knew only the usual names, seconds and milliseconds.
TimeFields old_time_fields(const Metas& metas, const std::string& file, FieldNames named,
                           const TimeReading& reading) {
  const auto is_offered = [&](FieldRole role) {
    return !reading.among || std::ranges::any_of(*reading.among, [&](const std::string& field) {
      return may_serve(role, "", field);
    });
  };
  if (named.offset.empty() && !is_offered(FieldRole::kOffset)) named.offset = kNoField;
  if (named.duration.empty() && named.end.empty() && !is_offered(FieldRole::kDuration) &&
      !is_offered(FieldRole::kEnd))
    named.duration = kNoField;
  const auto fields = [&](FieldRole role, const std::string& name) {
    std::vector<TimeField> found;
    for (const std::string& field : fields_for(role, name, metas, file))
      found.push_back({field, counts_milliseconds(field) ? kInMilliseconds : kInSeconds});
    return found;
  };
  TimeFields old{.starts = fields(FieldRole::kOffset, named.offset)};
  if (named.end.empty() || !named.duration.empty())
    old.durations = fields(FieldRole::kDuration, named.duration);
  if (!named.end.empty() || (!old.starts.empty() && named.duration.empty()))
    old.ends = fields(FieldRole::kEnd, named.end);
  return old;
}

}  // namespace

std::string TimeReading::setting(std::string_view id, std::string_view value) const {
  return is_described ? fmt::format(R"("{}": "{}")", id, value) : option(id, value);
}

TimeReading time_reading_of(const OpenOptions& options) {
  return {.time_unit = options.time_unit, .old_reading = options.old_reading, .refuses = true};
}

TimeFields choose_time_fields(const Metas& metas, const std::string& file, const FieldNames& named,
                              const TimeReading& reading) {
  const auto is_field = [](const std::string& name) { return !name.empty() && name != kNoField; };
  if (is_field(named.duration) && is_field(named.end))
    throw UsageError(
        {}, fmt::format("{} and {} both say where a row ends", option("duration_field"), option("end_field")),
        "choose one");
  if (reading.old_reading) return old_time_fields(metas, file, named, reading);
  return TimeFieldChooser(metas, file, named, reading).choose();
}

}  // namespace shardwave
