#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>

#include "shardwave/dataio/column.h"
#include "shardwave/dataio/columns/file_table.h"

namespace shardwave {

/// The part of its file that a row means. What is unset reaches to that end of the file.
struct TimeSpan {
  std::optional<double> offset_s;
  std::optional<double> duration_s;
};

/// Thread-safe. Throws DataError for a row whose span makes no sense.
using SpanOf = std::function<TimeSpan(std::uint64_t row)>;

/// The column in which each row is an audio file, or the span of it that `span_of` gives.
std::unique_ptr<AudioColumn> open_audio_files(RowFiles files, SpanOf span_of, const OpenOptions& options);

}  // namespace shardwave
