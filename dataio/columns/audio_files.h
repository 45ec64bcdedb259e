#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <vector>

#include "shardwave/dataio/column.h"
#include "shardwave/dataio/columns/file_table.h"

namespace shardwave {

/// Some of a file's channels.
struct ChannelChoice {
  /// How many the file is said to have. 0: any number, and all are kept.
  int of = 0;
  /// A bit for each of the first 64. None: all are kept.
  std::uint64_t kept = 0;
};

/// The part of its file that a row means. What is unset reaches to that end of the file.
struct TimeSpan {
  std::optional<double> offset_s;
  std::optional<double> duration_s;
  ChannelChoice channels;
};

/// Thread-safe. Throws DataError for a row whose span makes no sense.
using SpanOf = std::function<TimeSpan(std::uint64_t row)>;

/// Quick ways to many rows' files and spans, for indexing. Either may be unset. Thread-safe.
struct PlainRows {
  PlainPaths paths;
  /// Nothing for a row whose SpanOf must be asked.
  std::function<std::vector<std::optional<TimeSpan>>(std::uint64_t first, std::uint64_t count)> spans;
};

/// The column in which each row is an audio file, or the span of it that `span_of` gives.
std::unique_ptr<AudioColumn> open_audio_files(RowFiles files, SpanOf span_of, const OpenOptions& options,
                                              const PlainRows& plain = {});

}  // namespace shardwave
