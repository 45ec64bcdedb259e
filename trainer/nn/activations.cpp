#include "shardwave/trainer/nn/activations.h"

#include <torch/csrc/autograd/custom_function.h>

#include <algorithm>

#include "shardwave/trainer/device/kernels/snake.h"
#include "shardwave/trainer/device/launch.h"
#include "shardwave/trainer/nn/simd/activation_rows.h"
#include "shardwave/trainer/nn/tasks.h"

namespace shardwave {
namespace {

using torch::autograd::AutogradContext;
using torch::autograd::variable_list;

at::Tensor scale_of(const at::Tensor& alpha) { return (alpha + kernels::kSnakeOffset).reciprocal_(); }

/// For any device and type.
struct Snake : torch::autograd::Function<Snake> {
  static at::Tensor forward(AutogradContext* context, const at::Tensor& x, const at::Tensor& alpha) {
    context->save_for_backward({x, alpha});
    at::Tensor y = (x * alpha).sin_().square_();
    return at::addcmul_out(y, x, y, scale_of(alpha));
  }

  static variable_list backward(AutogradContext* context, const variable_list& gradients) {
    const variable_list saved = context->get_saved_variables();
    const at::Tensor& x = saved[0];
    const at::Tensor& alpha = saved[1];
    const at::Tensor& gradient = gradients[0];
    const at::Tensor scale = scale_of(alpha);
    const at::Tensor angle = x * alpha;
    at::Tensor by_angle = (angle + angle).sin_().mul_(gradient);
    at::Tensor by_x = at::addcmul(gradient, by_angle, alpha * scale);
    const at::Tensor by_scale =
        angle.sin_().square_().mul_(gradient).sum(at::IntArrayRef{0, 2}, /*keepdim=*/true);
    const at::Tensor by_alpha =
        scale * (by_angle.mul_(x).sum(at::IntArrayRef{0, 2}, /*keepdim=*/true) - scale * by_scale);
    return {std::move(by_x), by_alpha};
  }
};

/// For contiguous `x`, and `alpha` in float32. The result has the type of `x`: the convolution that follows
/// would round it to that anyway.
struct GpuSnake : torch::autograd::Function<GpuSnake> {
  static kernels::SnakeInput input_of(const at::Tensor& x, const at::Tensor& alpha) {
    return {.rows = {.count = x.size(0) * x.size(1), .width = x.size(2)},
            .channels = x.size(1),
            .x = x.const_data_ptr(),
            .alphas = alpha.const_data_ptr<float>(),
            .element = element_of(x)};
  }

  static at::Tensor forward(AutogradContext* context, const at::Tensor& x, const at::Tensor& alpha) {
    context->save_for_backward({x, alpha});
    at::Tensor y = x.new_empty(x.sizes());
    launch(kernels::SnakeForward{.input = input_of(x, alpha), .y = y.data_ptr()}, {x, alpha}, {y});
    return y;
  }

  static variable_list backward(AutogradContext* context, const variable_list& gradients) {
    const variable_list saved = context->get_saved_variables();
    const at::Tensor& x = saved[0];
    const at::Tensor& alpha = saved[1];
    const kernels::SnakeInput input = input_of(x, alpha);
    const at::Tensor by_y = gradients[0].contiguous();
    const at::Tensor by_x = x.new_empty(x.sizes());
    const at::Tensor by_alpha = alpha.new_empty({x.size(0), x.size(1), input.rows.threads_in_row()});
    launch(kernels::SnakeBackward{.input = input,
                                  .by_y = by_y.const_data_ptr(),
                                  .by_x = by_x.data_ptr(),
                                  .by_alpha = by_alpha.data_ptr<float>()},
           {x, alpha, by_y}, {by_x, by_alpha});
    return {by_x, by_alpha.sum(at::IntArrayRef{0, 2}).view(alpha.sizes())};
  }
};

/// Cuts `x` into runs of rows. The cuts follow from its shape, so the thread count changes no sum.
class Chunks {
 public:
  Chunks(at::Tensor x, const at::Tensor& alpha) : x_(std::move(x)), alpha_(alpha), scale_(scale_of(alpha)) {}

  std::int64_t count() const { return at::divup(rows(), kRows); }
  /// In values.
  std::int64_t start(std::int64_t chunk) const { return chunk * kRows * alpha_.numel(); }

  SnakeRows operator[](std::int64_t chunk) const {
    return {.x = x_.const_data_ptr<float>() + start(chunk),
            .rows = std::min(kRows, rows() - (chunk * kRows)),
            .channels = alpha_.numel(),
            .alpha = alpha_.const_data_ptr<float>(),
            .scale = scale_.const_data_ptr<float>()};
  }

 private:
  static constexpr std::int64_t kRows = 128;

  std::int64_t rows() const { return x_.numel() / alpha_.numel(); }

  at::Tensor x_;
  at::Tensor alpha_;
  at::Tensor scale_;
};

/// For contiguous float32 on the CPU: (batch, time, channels), and (channels).
struct FusedSnake : torch::autograd::Function<FusedSnake> {
  static at::Tensor forward(AutogradContext* context, const at::Tensor& x, const at::Tensor& alpha) {
    context->save_for_backward({x, alpha});
    const Chunks chunks(x, alpha);
    at::Tensor y = at::empty(x.sizes(), x.options());
    run_tasks(chunks.count(),
              [&](std::int64_t i) { snake_forward(chunks[i], y.data_ptr<float>() + chunks.start(i)); });
    return y;
  }

  static variable_list backward(AutogradContext* context, const variable_list& gradients) {
    const variable_list saved = context->get_saved_variables();
    const Chunks chunks(saved[0], saved[1]);
    const at::Tensor by_y = gradients[0].contiguous();
    const at::Tensor by_x = at::empty(by_y.sizes(), by_y.options());
    const at::Tensor by_alpha = at::empty({chunks.count(), saved[1].numel()}, by_y.options());
    run_tasks(chunks.count(), [&](std::int64_t i) {
      // Apart, or threads would keep writing to one cache line.
      std::vector<float> sums(by_alpha.size(1));
      snake_backward(chunks[i], by_y.const_data_ptr<float>() + chunks.start(i),
                     by_x.data_ptr<float>() + chunks.start(i), sums.data());
      std::ranges::copy(sums, by_alpha.data_ptr<float>() + (i * std::ssize(sums)));
    });
    return {by_x, by_alpha.sum(0)};
  }
};

/// Calls `run` with the start and the size of each part of `x`.
void in_parts(const at::Tensor& x, const std::function<void(std::int64_t, std::int64_t)>& run) {
  constexpr std::int64_t kValues = 1 << 15;
  run_tasks(at::divup(x.numel(), kValues),
            [&](std::int64_t i) { run(i * kValues, std::min(kValues, x.numel() - (i * kValues))); });
}

/// For contiguous float32 on the CPU.
struct TanhGelu : torch::autograd::Function<TanhGelu> {
  static at::Tensor forward(AutogradContext* context, const at::Tensor& x) {
    context->save_for_backward({x});
    at::Tensor y = at::empty(x.sizes(), x.options());
    in_parts(x, [&](std::int64_t start, std::int64_t count) {
      gelu_forward(x.const_data_ptr<float>() + start, count, y.data_ptr<float>() + start);
    });
    return y;
  }

  static variable_list backward(AutogradContext* context, const variable_list& gradients) {
    const at::Tensor x = context->get_saved_variables()[0];
    const at::Tensor by_y = gradients[0].contiguous();
    const at::Tensor by_x = at::empty(x.sizes(), x.options());
    in_parts(x, [&](std::int64_t start, std::int64_t count) {
      gelu_backward(x.const_data_ptr<float>() + start, count, by_y.const_data_ptr<float>() + start,
                    by_x.data_ptr<float>() + start);
    });
    return {by_x};
  }
};

bool is_plain(const at::Tensor& x) { return x.is_cpu() && x.scalar_type() == at::kFloat; }

}  // namespace

at::Tensor apply_snake(const at::Tensor& x, const at::Tensor& alpha) {
  TORCH_CHECK(x.dim() == 3 && x.size(1) == alpha.numel(), "Snake needs one alpha for each channel");
  if (suits_gpu_kernels(x) && alpha.scalar_type() == at::kFloat)
    return GpuSnake::apply(x.contiguous(), alpha.contiguous());
  if (!is_plain(x) || !is_plain(alpha)) return Snake::apply(x, alpha);
  return FusedSnake::apply(x.transpose(1, 2).contiguous(), alpha.flatten().contiguous()).transpose(1, 2);
}

at::Tensor tanh_gelu(const at::Tensor& x) {
  return is_plain(x) ? TanhGelu::apply(x.contiguous()) : at::gelu(x, "tanh");
}

}  // namespace shardwave
