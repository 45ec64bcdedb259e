#include "shardwave/trainer/nn/noise.h"

#include <torch/csrc/autograd/custom_function.h>

#include <algorithm>
#include <cmath>
#include <numeric>

#include "shardwave/trainer/device/device.h"
#include "shardwave/trainer/device/kernels/draws.h"
#include "shardwave/trainer/device/launch.h"
#include "shardwave/trainer/nn/tasks.h"

namespace shardwave {
namespace {

constexpr std::int64_t kValuesPerTask = 16'384;

kernels::Rows items_of(const at::Tensor& like) {
  return {.count = like.size(0), .width = c10::multiply_integers(like.sizes().slice(1))};
}

std::vector<RandomKey> item_keys(const Noise& noise, std::string_view purpose, const at::Tensor& like) {
  std::vector<RandomKey> items;
  items.reserve(static_cast<std::size_t>(like.size(0)));
  for (std::int64_t item = 0; item < like.size(0); ++item) items.push_back(noise.item_key(purpose, item));
  return items;
}

/// As int64.
at::Tensor uploaded(std::vector<RandomKey> keys) {
  static_assert(sizeof(RandomKey) == sizeof(std::int64_t));
  return to_device(at::from_blob(keys.data(), {std::ssize(keys)}, at::kLong));
}

/// With the shape, type and device of `like`.
template <class Draw>
at::Tensor draw_on_host(const std::vector<RandomKey>& items, const at::Tensor& like, const Draw& draw) {
  const std::int64_t values = items_of(like).width;
  const at::Tensor drawn = at::empty(like.sizes(), at::kFloat);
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
  return (like.is_cpu() ? drawn : to_device(drawn)).to(like.scalar_type());
}

at::Tensor draw_on_gpu(std::vector<RandomKey> items, const at::Tensor& like, bool is_normal) {
  const at::Tensor keys = uploaded(std::move(items));
  const at::Tensor drawn =
      like.new_empty(like.sizes(), suits_gpu_kernels(like) ? like.scalar_type() : at::kFloat);
  launch(kernels::Draw{.rows = items_of(like),
                       .keys = static_cast<const RandomKey*>(keys.const_data_ptr()),
                       .drawn = drawn.data_ptr(),
                       .element = element_of(drawn),
                       .is_normal = is_normal},
         {keys}, {drawn});
  return drawn.to(like.scalar_type());
}

kernels::DropoutFactor dropout_factor(double probability) {
  return {.least_kept = static_cast<std::uint64_t>(std::ceil(probability * 0x1p53)),
          .scale = static_cast<float>(1 / (1 - probability))};
}

/// One kernel in each direction. It keeps the items' keys in place of a mask.
struct GpuDropout : torch::autograd::Function<GpuDropout> {
  static at::Tensor dropped(const at::Tensor& values, const at::Tensor& keys, double probability) {
    const at::Tensor x = values.contiguous();
    at::Tensor y = x.new_empty(x.sizes());
    launch(kernels::Dropout{.rows = items_of(x),
                            .keys = static_cast<const RandomKey*>(keys.const_data_ptr()),
                            .x = x.const_data_ptr(),
                            .y = y.data_ptr(),
                            .element = element_of(x),
                            .factor = dropout_factor(probability)},
           {keys, x}, {y});
    return y;
  }

  static at::Tensor forward(torch::autograd::AutogradContext* context, const at::Tensor& x,
                            const at::Tensor& keys, double probability) {
    context->save_for_backward({keys});
    context->saved_data["probability"] = probability;
    return dropped(x, keys, probability);
  }

  static std::vector<at::Tensor> backward(torch::autograd::AutogradContext* context,
                                          const std::vector<at::Tensor>& gradients) {
    return {dropped(gradients[0], context->get_saved_variables()[0],
                    context->saved_data["probability"].toDouble()),
            {},
            {}};
  }
};

}  // namespace

at::Tensor Noise::normal(std::string_view purpose, const at::Tensor& like) const {
  if (like.is_cuda()) return draw_on_gpu(item_keys(*this, purpose, like), like, /*is_normal=*/true);
  return draw_on_host(item_keys(*this, purpose, like), like,
                      [](RandomKey key) { return kernels::normal_value(key); });
}

at::Tensor Noise::uniform(std::string_view purpose, const at::Tensor& like) const {
  if (like.is_cuda()) return draw_on_gpu(item_keys(*this, purpose, like), like, /*is_normal=*/false);
  return draw_on_host(item_keys(*this, purpose, like), like,
                      [](RandomKey key) { return kernels::uniform_value(key); });
}

at::Tensor Noise::dropout(std::string_view purpose, const at::Tensor& x, double probability) const {
  if (probability == 0) return x;
  if (suits_gpu_kernels(x)) return GpuDropout::apply(x, uploaded(item_keys(*this, purpose, x)), probability);
  return x * draw_on_host(item_keys(*this, purpose, x), x, dropout_factor(probability));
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
