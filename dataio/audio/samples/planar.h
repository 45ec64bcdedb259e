#pragma once

#include <algorithm>
#include <cstdint>
#include <memory>
#include <span>

namespace shardwave {

/// A view of float samples as (channels, frames). It owns nothing.
struct Planar {
  float* data = nullptr;
  int channels = 0;
  std::int64_t frames = 0;
  /// From one channel to the next, in samples.
  std::int64_t stride = frames;

  std::span<float> channel(int index) const {
    return {data + (index * stride), static_cast<std::size_t>(frames)};
  }
  Planar slice(std::int64_t first, std::int64_t count) const {
    return {data + first, channels, count, stride};
  }
  void clear() const {
    for (int c = 0; c < channels; ++c) std::ranges::fill(channel(c), 0.0F);
  }
};

/// Room for samples that is reused from call to call.
class PlanarBuffer {
 public:
  /// The samples are uninitialised, and earlier views are no longer valid.
  Planar view(int channels, std::int64_t frames);

 private:
  std::shared_ptr<std::byte> memory_;
  std::size_t capacity_bytes_ = 0;
};

}  // namespace shardwave
