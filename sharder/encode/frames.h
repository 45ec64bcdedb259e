#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "shardwave/dataio/dataset.h"

// Rows of a dataset, as models take them.
namespace shardwave {

/// One row's audio in another form, read a stretch at a time.
class ClipReader {
 public:
  /// `audio` outlives this object.
  ClipReader(const AudioColumn& audio, std::uint64_t row, int sample_rate_hz, int channels);

  std::int64_t samples() const { return decoder_->format().frames; }
  /// float32 (channels, count), with zeros for what lies before or after the clip.
  Array read(std::int64_t first, std::int64_t count) const;

 private:
  std::shared_ptr<AudioDecoder> decoder_;
};

/// The results of `run` on the whole clips of `rows`, of which it gets a few minutes at a time.
std::vector<Array> over_clips(const Dataset& split, std::span<const std::uint64_t> rows, int sample_rate_hz,
                              int channels, const std::function<std::vector<Array>(std::vector<Array>)>& run);

/// Throws UsageError unless each row of the column is numbers of one type, with a time axis and at most one
/// other, which has one length.
const ArrayColumn& column_of_frames(const Dataset& dataset, const std::string& name);
/// The length of that other axis, or 1.
std::int64_t frame_width(const ArrayColumn& column);
/// (frames, width) of such a column: float32 for a floating type, else int64. Throws DataError for a value
/// that is not finite.
Array read_frames(const Dataset& dataset, const std::string& name, std::uint64_t row);

/// Of float32 (frames, width).
inline std::span<float> frame_in(const Array& frames, std::int64_t frame) {
  return frames.values<float>().subspan(frame * frames.shape()[1], frames.shape()[1]);
}

}  // namespace shardwave
