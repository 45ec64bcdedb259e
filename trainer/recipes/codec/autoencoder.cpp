#include "shardwave/trainer/recipes/codec/autoencoder.h"

namespace shardwave {
namespace {

constexpr double kSmallestStd = 1e-4;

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
    layers.emplace_back([branch](const at::Tensor& x) { return x + branch(x); });
  }
}

Layer encoder_block(const Scope& scope, std::int64_t width, std::int64_t stride) {
  std::vector<Layer> layers;
  append_residual_units(layers, scope, width);
  layers.push_back(snake(scope[layers.size()], width));
  layers.push_back(conv1d(scope[layers.size()],
                          {.inputs = width, .outputs = 2 * width, .kernel = 2 * stride, .stride = stride}));
  return sequence(std::move(layers));
}

Layer decoder_block(const Scope& scope, std::int64_t width, std::int64_t stride) {
  std::vector<Layer> layers{snake(scope[0], width), upsampling_conv1d(scope[1], width, width / 2, stride)};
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
  std::vector<Layer> layers{conv1d(scope[0], {.inputs = config.latent_dim, .outputs = width, .kernel = 7})};
  for (const std::int64_t stride : config.decoder_rates) {
    layers.push_back(decoder_block(scope[layers.size()]["block"], width, stride));
    width /= 2;
  }
  layers.push_back(snake(scope[layers.size()], width));
  layers.push_back(conv1d(scope[layers.size()], {.inputs = width, .outputs = channels, .kernel = 7}));
  layers.emplace_back([](const at::Tensor& x) { return at::tanh(x); });
  return sequence(std::move(layers));
}

}  // namespace

Autoencoder::Autoencoder(const Scope& scope, const AutoencoderConfig& config, std::int64_t channels)
    : hop_(hop_of(config.encoder_rates)),
      encoder_(encoder(scope["encoder"]["block"], config, channels)),
      to_moments_(conv1d(scope["quantizer"]["in_proj"],
                         {.inputs = config.latent_dim, .outputs = 2 * config.vae_dim})),
      from_latents_(
          conv1d(scope["quantizer"]["out_proj"], {.inputs = config.vae_dim, .outputs = config.latent_dim})),
      decoder_(decoder(scope["decoder"]["model"], config, channels)) {}

Reconstruction Autoencoder::operator()(const at::Tensor& audio, const Noise& noise) const {
  const std::int64_t frames = audio.size(2);
  const at::Tensor whole_hops = at::constant_pad_nd(audio, {0, (hop_ - (frames % hop_)) % hop_});
  const std::vector<at::Tensor> moments = to_moments_(encoder_(whole_hops)).chunk(2, 1);
  const at::Tensor& mean = moments[0];
  const at::Tensor deviation = at::softplus(moments[1]) + kSmallestStd;
  const at::Tensor latents = at::addcmul(mean, deviation, noise.normal("latent", mean));
  const at::Tensor variance = deviation.square();
  return {.audio = decoder_(from_latents_(latents)).narrow(2, 0, frames),
          .kl = (mean.square() + variance - variance.log() - 1).sum(1).mean()};
}

}  // namespace shardwave
