#include "shardwave/trainer/recipes/codec/autoencoder.h"

#include <cmath>

#include "shardwave/trainer/nn/block.h"
#include "shardwave/trainer/nn/precision.h"
#include "shardwave/trainer/recipes/codec/local_transformer.h"

namespace shardwave {
namespace {

/// In steps to each side: of a kernel of 7, and of the three residual units.
constexpr double kKernelReach = 3;
constexpr double kUnitsReach = kKernelReach * (1 + 3 + 9);

// Parameters are named after their layer's place in its sequence, hence the scope[layers.size()] throughout.

void append_residual_units(std::vector<Layer>& layers, const Scope& scope, std::int64_t width) {
  for (const std::int64_t dilation : {1, 3, 9}) {
    const Scope unit = scope[layers.size()]["block"];
    const Layer branch = sequence({
        snake(unit[0], width),
        conv1d(unit[1], {.inputs = width, .outputs = width, .kernel = 7, .dilation = dilation}),
        snake(unit[2], width),
        conv1d(unit[3], {.inputs = width, .outputs = width}),
    });
    layers.push_back(as_block(unit, [branch](const at::Tensor& x) { return x + branch(x); }));
  }
}

Layer encoder_block(const Scope& scope, std::int64_t width, std::int64_t stride) {
  std::vector<Layer> layers;
  append_residual_units(layers, scope, width);
  layers.push_back(snake(scope[layers.size()], width));
  const Scope down = scope[layers.size()];
  layers.push_back(as_block(
      down, conv1d(down, {.inputs = width, .outputs = 2 * width, .kernel = 2 * stride, .stride = stride})));
  return sequence(std::move(layers));
}

Layer decoder_block(const Scope& scope, std::int64_t width, std::int64_t stride) {
  std::vector<Layer> layers{snake(scope[0], width),
                            as_block(scope[1], upsampling_conv1d(scope[1], width, width / 2, stride))};
  append_residual_units(layers, scope, width / 2);
  return sequence(std::move(layers));
}

Layer encoder(const Scope& scope, const AutoencoderConfig& config, std::int64_t channels) {
  std::int64_t width = config.encoder_dim;
  std::vector<Layer> layers{conv1d(scope[0], {.inputs = channels, .outputs = width, .kernel = 7})};
  for (const std::int64_t stride : config.encoder_rates) {
    layers.push_back(encoder_block(scope[layers.size()]["block"], width, stride));
    width *= 2;
  }
  layers.push_back(snake(scope[layers.size()], width));
  layers.push_back(
      conv1d(scope[layers.size()], {.inputs = width, .outputs = config.latent_dim, .kernel = 3}));
  return sequence(std::move(layers));
}

Layer decoder(const Scope& scope, const AutoencoderConfig& config, std::int64_t channels) {
  std::int64_t width = config.decoder_dim;
  std::vector<Layer> layers{
      as_block(scope[0], conv1d(scope[0], {.inputs = config.latent_dim, .outputs = width, .kernel = 7}))};
  for (const std::int64_t stride : config.decoder_rates) {
    layers.push_back(decoder_block(scope[layers.size()]["block"], width, stride));
    width /= 2;
  }
  layers.push_back(snake(scope[layers.size()], width));
  layers.push_back(conv1d(scope[layers.size()], {.inputs = width, .outputs = channels, .kernel = 7}));
  layers.emplace_back([](const at::Tensor& x) { return at::tanh(widened(x).contiguous()); });
  return sequence(std::move(layers));
}

}  // namespace

Autoencoder::Autoencoder(const Scope& scope, const AutoencoderConfig& config, const CropFormat& crops)
    : hop_(config.hop()), is_encoder_frozen_(config.frozen_encoder) {
  // The whole bottleneck is frozen with the encoder, so that stored latents and codes keep their meaning.
  const Scope front = config.frozen_encoder ? scope.frozen() : scope;
  const bool has_encoder = !config.feature_column;
  std::vector<Layer> down;
  std::vector<Layer> up;
  if (has_encoder) {
    down.push_back(encoder(front["encoder"]["block"], config, crops.channels));
    down.push_back(local_transformer(front["encoder_transformer"], config));
  }
  if (config.bottleneck == Bottleneck::kRvq) {
    quantizer_.emplace(front["quantizer"], config);
  } else {
    const std::int64_t width = config.latent_width(crops);
    if (has_encoder)
      down.push_back(
          conv1d(front["quantizer"]["in_proj"], {.inputs = config.latent_dim, .outputs = 2 * width}));
    up.push_back(conv1d(front["quantizer"]["out_proj"], {.inputs = width, .outputs = config.latent_dim}));
  }
  up.push_back(local_transformer(scope["decoder_transformer"], config));
  up.push_back(decoder(scope["decoder"]["model"], config, crops.channels));
  encoder_ = sequence(std::move(down));
  decoder_ = sequence(std::move(up));
}

at::Tensor Autoencoder::hidden(const at::Tensor& audio) const {
  // A frozen encoder gives the decoder just what `encode` would store.
  std::optional<Autocast> exact;
  if (is_encoder_frozen_) exact.emplace(at::kFloat);
  return encoder_(at::constant_pad_nd(audio, {0, (hop_ - (audio.size(2) % hop_)) % hop_})).contiguous();
}

Gaussian Autoencoder::posterior(const at::Tensor& audio) const { return Gaussian::of_moments(hidden(audio)); }

Quantized Autoencoder::quantized(const at::Tensor& audio, const at::Tensor& kept_stages) const {
  return quantizer_.value()(hidden(audio), kept_stages);
}

Encoded Autoencoder::encode(const at::Tensor& audio, const Noise& noise, double quantizer_dropout) const {
  if (!quantizer_) {
    const Gaussian gaussian = posterior(audio);
    return {.latents = at::addcmul(gaussian.mean, gaussian.deviation, noise.normal("latent", gaussian.mean)),
            .losses = {{"kl_loss", gaussian.kl()}}};
  }
  const Quantized result = quantized(
      audio, quantizer_dropout > 0 ? quantizer_->draw_stages(noise, audio.size(0), quantizer_dropout)
                                   : at::Tensor());
  return {.latents = result.latents,
          .losses = {{"commitment_loss", result.commitment_loss}, {"codebook_loss", result.codebook_loss}}};
}

at::Tensor Autoencoder::decode(const at::Tensor& latents) const { return decoder_(latents); }

std::int64_t encoder_reach(const AutoencoderConfig& config) {
  double step = 1 / static_cast<double>(config.hop());  // In frames.
  double reach = kKernelReach * step;
  for (const std::int64_t stride : config.encoder_rates) {
    reach += (kUnitsReach + std::ceil(static_cast<double>(stride) / 2)) * step;
    step *= static_cast<double>(stride);
  }
  return static_cast<std::int64_t>(std::ceil(reach)) + 1 +
         (config.transformer_layers * config.transformer_window);
}

std::int64_t decoder_reach(const AutoencoderConfig& config) {
  double step = 1;
  double reach = kKernelReach;
  for (const std::int64_t stride : config.decoder_rates) {
    reach += step;
    step /= static_cast<double>(stride);
    reach += kUnitsReach * step;
  }
  return static_cast<std::int64_t>(std::ceil(reach + (kKernelReach * step))) +
         (config.transformer_layers * config.transformer_window);
}

}  // namespace shardwave
