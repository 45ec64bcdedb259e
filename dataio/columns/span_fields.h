#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "shardwave/dataio/columns/audio_files.h"
#include "shardwave/dataio/metas/time_fields.h"
#include "shardwave/dataio/table/nested_fields.h"

namespace shardwave {

class NotedValues;

/// Reads which part of its file a row means: its offset, its duration or end, and NeMo's channel_selector.
class SpanFields {
 public:
  SpanFields(std::shared_ptr<const Metas> metas, const std::string& manifest, const FieldNames& named,
             const TimeReading& reading = {});

  /// Whether 0.1.0 read other fields, or these in other units.
  bool is_reread() const { return is_reread_; }
  /// For open_audio_files(). `was_whole` is as in RowSpans.
  RowSpans spans(bool was_whole = false) const;
  /// For files beside those that the rows were written for.
  SpanFields without_channels() const;

  /// As SpanOf.
  TimeSpan operator()(std::uint64_t row, const AudioFormat& file) const;
  /// The times that the row declares, or none if they cannot be told without its file.
  TimeSpan operator()(std::uint64_t row) const;
  /// As PlainRows::spans.
  std::vector<std::optional<TimeSpan>> plain(const NotedValues& notes, std::uint64_t first,
                                             std::uint64_t count) const;

 private:
  struct Times;

  /// `time_at` gives the time in the field at some position of `names_`.
  template <class TimeAt>
  Times times_from(const TimeAt& time_at) const;
  Times times_in(const Json& values, std::uint64_t row) const;
  /// Empty if the duration and the end disagree, or samples are counted at an unknown rate.
  std::optional<TimeSpan> span_from(const Times& times, const AudioFormat& file) const;

  std::shared_ptr<const Metas> metas_;
  TimeReading reading_;
  std::optional<TimeUnit> unit_;
  /// For the offset, then the duration, then the end.
  std::vector<TimeField> fields_;
  std::size_t offsets_end_ = 0;
  std::size_t durations_end_ = 0;
  /// Those of `fields_`, and then the two below, if the rows have them.
  std::vector<std::string> names_;
  FieldPicker picker_;
  std::optional<std::size_t> rate_at_;
  std::optional<std::size_t> channels_at_;
  bool prefers_end_ = false;
  bool is_reread_ = false;
};

}  // namespace shardwave
