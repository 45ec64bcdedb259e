#include "shardwave/trainer/nn/noise.h"

#include <algorithm>
#include <numeric>

namespace shardwave {
namespace {

/// The largest float below 1, to which a double would sometimes round up.
constexpr float kBelowOne = 1 - 0x1p-24F;

template <class Draw>
at::Tensor draw_items(const Noise& noise, std::string_view purpose, at::IntArrayRef shape, const Draw& draw) {
  const at::Tensor drawn = at::empty(shape, at::kFloat);
  const auto per_item = static_cast<std::uint64_t>(c10::multiply_integers(shape.slice(1)));
  auto* values = drawn.data_ptr<float>();
  for (std::int64_t item = 0; item < shape.front(); ++item) {
    const RandomKey key = noise.item_key(purpose, item);
    for (std::uint64_t i = 0; i < per_item; ++i) *values++ = draw(key.with(i));
  }
  return drawn;
}

}  // namespace

at::Tensor Noise::normal(std::string_view purpose, const at::Tensor& like) const {
  const auto draw = [](RandomKey key) { return static_cast<float>(key.normal()); };
  return draw_items(*this, purpose, like.sizes(), draw).to(like.options());
}

at::Tensor Noise::uniform(std::string_view purpose, const at::Tensor& like) const {
  const auto draw = [](RandomKey key) { return std::min(static_cast<float>(key.uniform()), kBelowOne); };
  return draw_items(*this, purpose, like.sizes(), draw).to(like.options());
}

at::Tensor Noise::dropout(std::string_view purpose, const at::Tensor& x, double probability) const {
  if (probability == 0) return x;
  const auto scale = static_cast<float>(1 / (1 - probability));
  const auto draw = [=](RandomKey key) { return key.uniform() < probability ? 0 : scale; };
  return x * draw_items(*this, purpose, x.sizes(), draw).to(x.options());
}

at::Tensor Noise::places(std::string_view purpose, std::int64_t items) const {
  TORCH_CHECK(first_slot_ + items <= global_size_, "these slots are not part of a global batch");
  std::vector<std::int64_t> order(static_cast<std::size_t>(global_size_));
  std::iota(order.begin(), order.end(), 0);
  const RandomKey key = shared_key(purpose);
  for (std::size_t i = 1; i < order.size(); ++i) std::swap(order[i], order[key.with(i).below(i + 1)]);
  return at::tensor(order).narrow(0, first_slot_, items);
}

}  // namespace shardwave
