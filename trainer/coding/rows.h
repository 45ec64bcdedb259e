#pragma once

#include <cstdint>
#include <memory>
#include <string>

#include "shardwave/dataio/dataset.h"
#include "shardwave/trainer/nn/aten.h"

// Rows of a dataset as tensors.
namespace shardwave {

/// One row's audio in another form, read a stretch at a time.
class ClipReader {
 public:
  /// `audio` outlives this object.
  ClipReader(const AudioColumn& audio, std::uint64_t row, int sample_rate_hz, int channels);

  std::int64_t samples() const { return decoder_->format().frames; }
  /// (1, channels, count), with zeros for what lies before or after the clip.
  at::Tensor operator()(std::int64_t first, std::int64_t count) const;

 private:
  std::shared_ptr<AudioDecoder> decoder_;
};

/// Throws UsageError unless each row of the column is numbers of one type, with a time axis and at most one
/// other, which has one length.
const ArrayColumn& column_of_frames(const Dataset& dataset, const std::string& name);
/// The length of that other axis, or 1.
std::int64_t frame_width(const ArrayColumn& column);
/// (frames, width) of such a column: float32 for a floating type, else int64. Throws DataError for a value
/// that is not finite.
at::Tensor read_frames(const Dataset& dataset, const std::string& name, std::uint64_t row);

}  // namespace shardwave
