#pragma once

#include <bit>
#include <cstdint>
#include <vector>

#include "shardwave/dataio/columns/audio_files.h"
#include "shardwave/dataio/index/index_writer.h"

// Where each row of a column of audio files lies in its file.
namespace shardwave {

/// A row's frames within its file. None for an unreadable row.
struct Clip {
  std::int64_t first = 0;
  std::int64_t frames = 0;
  /// As ChannelChoice::kept.
  std::uint64_t channels = 0;
};

/// A clip with its ChannelChoice::order.
struct OrderedClip {
  Clip clip;
  std::vector<int> order;

  AudioFormat format_in(AudioFormat file) const {
    const int kept = order.empty() ? std::popcount(clip.channels) : static_cast<int>(order.size());
    return {clip.frames, file.sample_rate_hz, kept == 0 ? file.channels : kept};
  }
};

/// The fault of a row whose times do not fit its file.
class MisfitTimes : public DataError {
 public:
  MisfitTimes(const DataError& fault, bool was_read) : DataError(fault), was_readable(was_read) {}

  /// By 0.1.0.
  bool was_readable;
};

/// The whole file if `span_of` is unset.
TimeSpan span_for(const SpanOf& span_of, std::uint64_t row, const AudioFormat& file);

/// Throws DataError if `span` holds nothing of the row's `file`.
OrderedClip locate_clip(const FileTable& table, const RowSpans& spans, std::uint64_t row,
                        const AudioFormat& file, const TimeSpan& span);

/// Locates all rows. Returns the index's summary.
Json write_clips(IndexWriter& writer, const FileTable& table, const RowSpans& spans, const PlainRows& plain);
OrderedClip clip_in(const Index& index, std::uint64_t row);

/// Of the times and channels that the rows state. It needs none of their files. Stored formats depend on it.
std::uint64_t identity_of_spans(const Metas& metas, const SpanOf& span_of, const PlainRows& plain);

}  // namespace shardwave
