#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "shardwave/dataio/columns/audio_files.h"

namespace shardwave {

class NotedValues;

/// Reads a row's offset and its duration or end.
class SpanFields {
 public:
  SpanFields(std::shared_ptr<const Metas> metas, const std::string& manifest, const FieldNames& named);

  /// An end without a start may mean anything, and so is used only when it is named.
  void warn_of_lone_end(const std::string& manifest, const OpenOptions& options) const;

  /// Changes with the fields that are read.
  std::string key() const;
  TimeSpan operator()(std::uint64_t row) const;
  /// As PlainRows::spans.
  std::vector<std::optional<TimeSpan>> plain(const NotedValues& notes, std::uint64_t first,
                                             std::uint64_t count) const;

 private:
  /// `number_at` gives the number in one of `fields_`, or NaN if it holds none. Returns false if the
  /// row has both a duration and an end, and they disagree.
  template <class NumberAt>
  bool fill(TimeSpan& span, const NumberAt& number_at) const;

  std::shared_ptr<const Metas> metas_;
  /// For the offset, then the duration, then the end.
  std::vector<std::string> fields_;
  std::vector<double> units_per_second_;
  std::size_t offsets_end_ = 0;
  std::size_t durations_end_ = 0;
};

}  // namespace shardwave
