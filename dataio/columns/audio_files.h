#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <vector>

#include "shardwave/dataio/columns/file_table.h"
#include "shardwave/dataio/columns/time_span.h"
#include "shardwave/dataio/table/column.h"

namespace shardwave {

/// Quick ways to many rows' files and spans, for indexing. Either may be unset. Thread-safe.
struct PlainRows {
  PlainPaths paths;
  /// Nothing for a row whose SpanOf must be asked.
  std::function<std::vector<std::optional<TimeSpan>>(std::uint64_t first, std::uint64_t count)> spans;
};

/// Where a row lies in its file.
struct FileExcerpt {
  double offset_s = 0;
  double duration_s = 0;
  double file_s = 0;

  bool is_whole() const { return duration_s == file_s; }
};

/// A column in which each row is an audio file, or a span of one.
class ExcerptColumn : public AudioColumn {
 public:
  const ExcerptColumn* as_excerpts() const final { return this; }
  /// Throws DataError for an unreadable row.
  virtual FileExcerpt excerpt(std::uint64_t row) const = 0;
  /// What the row's own fields would mean in another `file`. Throws like SpanOf.
  virtual TimeSpan span_in(std::uint64_t row, const AudioFormat& file) const = 0;
};

/// Throws DataError if the times of most rows lie outside their files.
std::unique_ptr<AudioColumn> open_audio_files(RowFiles files, RowSpans spans, const OpenOptions& options,
                                              const PlainRows& plain = {});

}  // namespace shardwave
