#include "shardwave/trainer/nn/noise.h"

#include <span>

namespace shardwave {

at::Tensor Noise::normal(std::string_view purpose, const at::Tensor& like) const {
  const at::Tensor noise = at::empty(like.sizes(), at::kFloat);
  for (std::int64_t item = 0; item < noise.size(0); ++item) {
    const RandomKey key = key_.with(purpose).with(static_cast<std::uint64_t>(first_slot_ + item));
    const std::span values(noise[item].data_ptr<float>(), static_cast<std::size_t>(noise.stride(0)));
    for (std::size_t i = 0; i < values.size(); ++i) values[i] = static_cast<float>(key.with(i).normal());
  }
  return noise.to(like.options());
}

}  // namespace shardwave
