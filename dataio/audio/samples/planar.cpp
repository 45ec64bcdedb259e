#include "shardwave/dataio/audio/samples/planar.h"

#include "shardwave/dataio/core/array.h"

namespace shardwave {

Planar PlanarBuffer::view(int channels, std::int64_t frames) {
  const std::size_t bytes = array_bytes(DType::kFloat32, {channels, frames});
  if (bytes > capacity_bytes_) {
    memory_ = allocate_bytes(bytes);
    capacity_bytes_ = bytes;
  }
  return {.data = reinterpret_cast<float*>(memory_.get()), .channels = channels, .frames = frames};
}

}  // namespace shardwave
