#include "shardwave/trainer/nn/convolution.h"

#include <torch/csrc/autograd/custom_function.h>

#include <algorithm>
#include <optional>

#include "shardwave/trainer/nn/cpu_convolution.h"

namespace shardwave {
namespace {

using torch::autograd::AutogradContext;
using torch::autograd::variable_list;

bool suits_kernels(const at::Tensor& x, const at::Tensor& weight) {
  // With fewer channels on both sides, nearly all lanes of their vectors would be empty in every pass.
  constexpr std::int64_t kLeastChannels = 4;
  const auto is_plain = [](const at::Tensor& y) {
    return y.is_cpu() && y.scalar_type() == at::kFloat && y.numel() > 0 && !y._fw_grad(/*level=*/0).defined();
  };
  return is_plain(x) && is_plain(weight) &&
         c10::impl::tls_is_dispatch_key_excluded(at::DispatchKey::AutocastCPU) &&
         std::max(weight.size(0), weight.size(1)) >= kLeastChannels;
}

/// A transposed convolution is the gradient of a plain one, so one function serves for both.
struct Convolution : torch::autograd::Function<Convolution> {
  static at::Tensor forward(AutogradContext* context, const at::Tensor& x, const at::Tensor& weight,
                            const std::optional<at::Tensor>& bias, const ConvolutionAxes& axes,
                            bool is_transposed) {
    context->save_for_backward({x, weight});
    std::vector<std::int64_t> numbers;
    for (const ConvolutionAxis& axis : axes)
      numbers.insert(numbers.end(),
                     {axis.inputs, axis.outputs, axis.kernel, axis.stride, axis.padding, axis.dilation});
    context->saved_data["axes"] = numbers;
    context->saved_data["is_transposed"] = is_transposed;
    context->saved_data["has_bias"] = bias.has_value();
    return (is_transposed ? spread_back : gather_forward)(x, weight, bias.value_or(at::Tensor()), axes);
  }

  static variable_list backward(AutogradContext* context, const variable_list& gradients) {
    const variable_list saved = context->get_saved_variables();
    const std::vector<std::int64_t> n = context->saved_data["axes"].toIntVector();
    const ConvolutionAxes axes{
        {{n[0], n[1], n[2], n[3], n[4], n[5]}, {n[6], n[7], n[8], n[9], n[10], n[11]}}};
    const bool is_transposed = context->saved_data["is_transposed"].toBool();
    const at::Tensor by_y = gradients[0].contiguous(at::MemoryFormat::ChannelsLast);
    variable_list results(5);
    if (context->needs_input_grad(0))
      results[0] = (is_transposed ? gather_forward : spread_back)(by_y, saved[1], {}, axes);
    if (context->needs_input_grad(1))
      results[1] =
          is_transposed ? weight_gradient(by_y, saved[0], axes) : weight_gradient(saved[0], by_y, axes);
    if (context->saved_data["has_bias"].toBool() && context->needs_input_grad(2))
      results[2] = by_y.sum(at::IntArrayRef{0, 2, 3});
    return results;
  }
};

at::Tensor convolve(const at::Tensor& x, const at::Tensor& weight, const at::Tensor& bias,
                    const ConvolutionAxes& axes, bool is_transposed) {
  TORCH_CHECK(x.size(1) == weight.size(is_transposed ? 0 : 1) &&
                  (!bias.defined() || bias.numel() == weight.size(is_transposed ? 1 : 0)),
              "a convolution's weight of ", weight.sizes(), " does not fit its bias or its input of ",
              x.sizes());
  for (const ConvolutionAxis& axis : axes)
    TORCH_CHECK(axis.inputs > 0 && axis.outputs > 0, "an input of ", x.sizes(),
                " is too short for its convolution");
  return Convolution::apply(x, weight.contiguous(),
                            bias.defined() ? std::optional(bias.contiguous()) : std::nullopt, axes,
                            is_transposed);
}

ConvolutionAxis with_outputs(ConvolutionAxis axis) {
  const std::int64_t room = axis.inputs + (2 * axis.padding) - axis.reach() - 1;
  axis.outputs = room < 0 ? 0 : (room / axis.stride) + 1;
  return axis;
}

}  // namespace

at::Tensor convolve_1d(const at::Tensor& x, const at::Tensor& weight, const at::Tensor& bias,
                       std::int64_t stride, std::int64_t padding, std::int64_t dilation) {
  if (!suits_kernels(x, weight)) return at::conv1d(x, weight, bias, stride, padding, dilation);
  const ConvolutionAxis time = with_outputs({.inputs = x.size(2),
                                             .kernel = weight.size(2),
                                             .stride = stride,
                                             .padding = padding,
                                             .dilation = dilation});
  return convolve(x.unsqueeze(2), weight.unsqueeze(2), bias, {ConvolutionAxis(), time},
                  /*is_transposed=*/false)
      .squeeze(2);
}

at::Tensor convolve_transposed_1d(const at::Tensor& x, const at::Tensor& weight, const at::Tensor& bias,
                                  std::int64_t stride, std::int64_t padding, std::int64_t output_padding) {
  if (!suits_kernels(x, weight))
    return at::conv_transpose1d(x, weight, bias, stride, padding, output_padding);
  const ConvolutionAxis time{
      .inputs = ((x.size(2) - 1) * stride) + weight.size(2) - (2 * padding) + output_padding,
      .outputs = x.size(2),
      .kernel = weight.size(2),
      .stride = stride,
      .padding = padding};
  return convolve(x.unsqueeze(2), weight.unsqueeze(2), bias, {ConvolutionAxis(), time},
                  /*is_transposed=*/true)
      .squeeze(2);
}

at::Tensor convolve_2d(const at::Tensor& x, const at::Tensor& weight, const at::Tensor& bias,
                       std::array<std::int64_t, 2> stride, std::array<std::int64_t, 2> padding) {
  if (!suits_kernels(x, weight)) return at::conv2d(x, weight, bias, stride, padding);
  const auto axis = [&](int i) {
    return with_outputs({.inputs = x.size(2 + i),
                         .kernel = weight.size(2 + i),
                         .stride = stride.at(i),
                         .padding = padding.at(i)});
  };
  return convolve(x, weight, bias, {axis(0), axis(1)}, /*is_transposed=*/false);
}

}  // namespace shardwave
