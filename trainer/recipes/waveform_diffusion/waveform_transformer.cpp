#include "shardwave/trainer/recipes/waveform_diffusion/waveform_transformer.h"

#include "shardwave/trainer/nn/activations.h"
#include "shardwave/trainer/nn/block.h"
#include "shardwave/trainer/nn/precision.h"

namespace shardwave {
namespace {

constexpr double kNormEpsilon = 1e-6;

DenseOptions small_start() { return {.weight_start = normal(0.02), .bias_start = constant(0)}; }

/// A Conv1d whose stride is its kernel, as a matrix product, and then fixed positions.
Layer patch_embedding(const Scope& scope, const WaveformTransformerConfig& config) {
  const std::int64_t width = config.hidden_size;
  const std::int64_t patch = config.patch_size;
  const at::Tensor weight = scope.declare("weight", {width, config.in_channels, patch}, xavier_uniform());
  const at::Tensor bias = scope.declare("bias", {width}, constant(0));
  return [=](const at::Tensor& waveforms) {
    const at::Tensor patches = waveforms.unflatten(2, {-1, patch}).transpose(1, 2).flatten(2);
    const at::Tensor tokens = widened(at::linear(patches, weight.flatten(1), bias));
    return tokens + sinusoid_positions(tokens);
  };
}

auto block(const Scope& scope, const WaveformTransformerConfig& config) {
  const std::int64_t width = config.hidden_size;
  const std::int64_t heads = config.num_heads;
  const auto inner = static_cast<std::int64_t>(static_cast<double>(width) * config.mlp_ratio);
  const Layer qkv = linear(scope["attn"]["qkv"], width, 3 * width, xavier_start());
  const Layer proj = linear(scope["attn"]["proj"], width, width, xavier_start());
  const Layer fc1 = linear(scope["mlp"]["fc1"], width, inner, xavier_start());
  const Layer fc2 = linear(scope["mlp"]["fc2"], inner, width, xavier_start());
  const Modulation modulation(scope["adaLN_modulation"], width, 6);
  const auto run = [=](const at::Tensor& tokens, const at::Tensor& condition) {
    // The shift, scale and gate of the attention, then those of the MLP.
    const std::vector<at::Tensor> parts = modulation(condition);
    const std::vector<at::Tensor> thirds =
        split_heads(qkv(modulate(plain_norm(tokens, kNormEpsilon), parts[0], parts[1])), 3 * heads)
            .chunk(3, 1);
    const at::Tensor mixed = at::addcmul(tokens, parts[2], proj(attend(thirds[0], thirds[1], thirds[2])));
    const at::Tensor hidden = fc1(modulate(plain_norm(mixed, kNormEpsilon), parts[3], parts[4]));
    return at::addcmul(mixed, parts[5], fc2(tanh_gelu(hidden)));
  };
  return [run, whole = Block(scope)](const at::Tensor& tokens, const at::Tensor& condition) {
    return whole({tokens, condition},
                 [&run](const auto& inputs) { return std::vector{run(inputs[0], inputs[1])}; })[0];
  };
}

}  // namespace

WaveformTransformer::WaveformTransformer(const Scope& scope, const WaveformTransformerConfig& config,
                                         std::int64_t out_channels)
    : out_channels_(out_channels),
      patches_(patch_embedding(scope["x_embedder"]["proj"], config)),
      time_(time_embedding(scope["t_embedder"], config.hidden_size, small_start())),
      final_modulation_(scope["final_layer"]["adaLN_modulation"], config.hidden_size, 2),
      final_linear_(linear(scope["final_layer"]["linear"], config.hidden_size,
                           config.patch_size * out_channels, zeroed())) {
  if (config.condition_slot_count > 0)
    slots_ =
        silu_mlp(scope["c_embedder"]["mlp"], config.condition_slot_count, config.hidden_size, small_start());
  for (std::size_t i = 0; std::cmp_less(i, config.depth); ++i)
    blocks_.emplace_back(block(scope["blocks"][i], config));
}

at::Tensor WaveformTransformer::operator()(const at::Tensor& waveforms, const at::Tensor& steps,
                                           const at::Tensor& conditions) const {
  const at::Tensor condition = slots_ ? time_(steps) + slots_(conditions) : time_(steps);
  at::Tensor tokens = patches_(waveforms);
  for (const BlockCall& layer : blocks_) tokens = layer(tokens, condition);
  const std::vector<at::Tensor> parts = final_modulation_(condition);
  const at::Tensor patches = final_linear_(modulate(plain_norm(tokens, kNormEpsilon), parts[0], parts[1]));
  return widened(patches).reshape({waveforms.size(0), -1, out_channels_}).transpose(1, 2);
}

}  // namespace shardwave
