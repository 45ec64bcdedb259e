#include "shardwave/trainer/nn/noise.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <numbers>
#include <numeric>

#include "shardwave/trainer/device/device.h"
#include "shardwave/trainer/nn/tasks.h"

namespace shardwave {
namespace {

/// The largest float below 1, to which a double would sometimes round up.
constexpr float kBelowOne = 1 - 0x1p-24F;

/// Up to so many values, a copy from the host costs less than the launches of the kernels.
constexpr std::int64_t kMostDrawnOnHost = 2048;
/// Bounds the temporaries on a GPU, which take 8 bytes a value.
constexpr std::int64_t kValuesAtOnce = std::int64_t{1} << 22U;
constexpr std::int64_t kValuesPerTask = 16'384;

/// RandomKey's arithmetic for a tensor of keys. int64 wraps around as uint64 does.
class Keys {
 public:
  explicit Keys(at::Tensor bits) : bits_(std::move(bits)) {}

  /// Both broadcast.
  Keys with(const at::Tensor& positions) const { return mixed(bits_ ^ scrambled(positions.clone())); }
  Keys with(std::uint64_t position) const { return mixed(bits_ ^ as_signed(scramble(position))); }

  at::Tensor uniform() const { return shifted(bits_, 11).to(at::kDouble).mul_(0x1p-53); }
  at::Tensor normal() const {
    return (1 - uniform()).log_().mul_(-2).sqrt_().mul_(with(1).uniform().mul_(2 * std::numbers::pi).cos_());
  }

 private:
  static std::int64_t as_signed(std::uint64_t bits) { return static_cast<std::int64_t>(bits); }

  /// Without the copies of the sign.
  static at::Tensor shifted(const at::Tensor& bits, unsigned count) {
    return bits.bitwise_right_shift(static_cast<int>(count)).bitwise_and_(as_signed(UINT64_MAX >> count));
  }

  /// In place.
  static at::Tensor scrambled(const at::Tensor& x) {
    x.bitwise_xor_(shifted(x, 30)).mul_(as_signed(0xBF58476D1CE4E5B9U));
    x.bitwise_xor_(shifted(x, 27)).mul_(as_signed(0x94D049BB133111EBU));
    return x.bitwise_xor_(shifted(x, 31));
  }

  static Keys mixed(const at::Tensor& seeds) {
    return Keys(scrambled(seeds.add_(as_signed(0x9E3779B97F4A7C15U))));
  }

  at::Tensor bits_;
};

/// float32 (items, values).
template <class Draw>
at::Tensor draw_on_host(const std::vector<RandomKey>& items, std::int64_t values, const Draw& draw) {
  const at::Tensor drawn = at::empty({std::ssize(items), values}, at::kFloat);
  auto* const out = drawn.data_ptr<float>();
  run_tasks(at::divup(drawn.numel(), kValuesPerTask), [&](std::int64_t task) {
    const std::int64_t first = task * kValuesPerTask;
    const std::int64_t end = std::min(drawn.numel(), first + kValuesPerTask);
    for (std::int64_t item = first / values; item * values < end; ++item) {
      const RandomKey key = items[static_cast<std::size_t>(item)];
      const std::int64_t start = item * values;
      const std::int64_t stop = std::min(end, start + values);
      for (std::int64_t i = std::max(first, start); i < stop; ++i)
        out[i] = draw(key.with(static_cast<std::uint64_t>(i - start)));
    }
  });
  return drawn;
}

template <class Draw>
at::Tensor draw_on_gpu(const std::vector<RandomKey>& items, std::int64_t values, const Draw& draw) {
  std::vector<std::int64_t> bits;
  bits.reserve(items.size());
  for (const RandomKey key : items) bits.push_back(static_cast<std::int64_t>(key.bits()));
  const at::Tensor keys = to_device(at::tensor(bits)).unsqueeze(1);
  const at::Tensor drawn = at::empty({keys.size(0), values}, keys.options().dtype(at::kFloat));
  const std::int64_t width = std::max<std::int64_t>(1, kValuesAtOnce / keys.size(0));
  for (std::int64_t first = 0; first < values; first += width) {
    const std::int64_t end = std::min(values, first + width);
    drawn.slice(1, first, end).copy_(draw(Keys(keys).with(at::arange(first, end, keys.options()))));
  }
  return drawn;
}

/// `draw` and `draw_many` are the same function, for one key and for Keys.
template <class Draw, class DrawMany>
at::Tensor draw_like(const Noise& noise, std::string_view purpose, const at::Tensor& like, const Draw& draw,
                     const DrawMany& draw_many) {
  std::vector<RandomKey> items;
  items.reserve(static_cast<std::size_t>(like.size(0)));
  for (std::int64_t item = 0; item < like.size(0); ++item) items.push_back(noise.item_key(purpose, item));
  const std::int64_t values = c10::multiply_integers(like.sizes().slice(1));
  const at::Tensor drawn = like.is_cpu() || like.numel() <= kMostDrawnOnHost
                               ? draw_on_host(items, values, draw)
                               : draw_on_gpu(items, values, draw_many);
  return (like.is_cpu() ? drawn : to_device(drawn)).view(like.sizes()).to(like.scalar_type());
}

}  // namespace

at::Tensor Noise::normal(std::string_view purpose, const at::Tensor& like) const {
  return draw_like(
      *this, purpose, like, [](RandomKey key) { return static_cast<float>(key.normal()); },
      [](const Keys& keys) { return keys.normal(); });
}

at::Tensor Noise::uniform(std::string_view purpose, const at::Tensor& like) const {
  return draw_like(
      *this, purpose, like,
      [](RandomKey key) { return std::min(static_cast<float>(key.uniform()), kBelowOne); },
      [](const Keys& keys) { return keys.uniform().clamp_max_(kBelowOne); });
}

at::Tensor Noise::dropout(std::string_view purpose, const at::Tensor& x, double probability) const {
  if (probability == 0) return x;
  const auto scale = static_cast<float>(1 / (1 - probability));
  // What key.uniform() >= probability gives, without a branch that would often be guessed wrong.
  const auto least_kept = static_cast<std::uint64_t>(std::ceil(probability * 0x1p53));
  const std::array<float, 2> factors{0, scale};
  const auto draw = [=](RandomKey key) {
    return factors[static_cast<std::size_t>(key.bits() >> 11U >= least_kept)];
  };
  return x * draw_like(*this, purpose, x, draw,
                       [=](const Keys& keys) { return (keys.uniform() >= probability) * scale; });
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
