#pragma once

#include <cstdint>
#include <filesystem>
#include <string>

#include "shardwave/dataio/core/array.h"
#include "shardwave/dataio/io/file.h"
#include "shardwave/trainer/metrics/running_means.h"

namespace shardwave {

/// A new file of TensorBoard events.
class TensorBoard {
 public:
  /// Tells readers to forget what earlier files in `folder` hold from `first_step` on.
  TensorBoard(const std::filesystem::path& folder, std::int64_t first_step);

  void add_scalars(std::int64_t step, const Metrics& metrics);
  /// `sound` is float32 (channels, frames). It becomes audio/<name> and spectrogram/<name>.
  void add_sound(std::int64_t step, const std::string& name, const Array& sound, int sample_rate_hz);

 private:
  /// Writes an Event that has `content` in that field.
  void append(std::int64_t step, std::uint32_t field, const std::string& content);

  File file_;
  std::uint64_t size_ = 0;
};

}  // namespace shardwave
