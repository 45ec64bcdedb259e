#include "shardwave/trainer/recipes/codec/bottlenecks.h"

#include "shardwave/trainer/device/device.h"
#include "shardwave/trainer/nn/precision.h"

namespace shardwave {
namespace {

constexpr double kSmallestDeviation = 1e-4;

/// By cosine. The length of what is looked up changes no order, so only the codes are normalised.
at::Tensor nearest_codes(const at::Tensor& wanted, const at::Tensor& codebook) {
  const at::NoGradGuard no_grad;
  const at::Tensor directions = codebook / codebook.norm(2, 1, /*keepdim=*/true).clamp_min(1e-12);
  return at::linear(wanted.transpose(1, 2), directions).argmax(2);
}

at::Tensor look_up(const at::Tensor& codebook, const at::Tensor& codes) {
  return at::embedding(codebook, codes).transpose(1, 2);
}

}  // namespace

Gaussian Gaussian::of_moments(const at::Tensor& moments) {
  const std::vector<at::Tensor> halves = widened(moments).chunk(2, 1);
  return {.mean = halves[0], .deviation = at::softplus(halves[1]) + kSmallestDeviation};
}

at::Tensor Gaussian::kl() const {
  const at::Tensor variance = deviation.square();
  return (mean.square() + variance - variance.log() - 1).sum(1).mean();
}

ResidualQuantizer::ResidualQuantizer(const Scope& scope, const AutoencoderConfig& config) {
  for (std::int64_t i = 0; i < config.codebooks; ++i) {
    const Scope stage = scope["quantizers"][stages_.size()];
    stages_.push_back(
        {.narrow = conv1d(stage["in_proj"], {.inputs = config.latent_dim, .outputs = config.codebook_dim}),
         .widen = conv1d(stage["out_proj"], {.inputs = config.codebook_dim, .outputs = config.latent_dim}),
         .codebook =
             stage["codebook"].declare("weight", {config.codebook_size, config.codebook_dim}, normal(1))});
  }
}

at::Tensor ResidualQuantizer::draw_stages(const Noise& noise, std::int64_t items, double dropout) const {
  std::vector<std::int64_t> drawn;
  drawn.reserve(static_cast<std::size_t>(items));
  for (std::int64_t item = 0; item < items; ++item)
    drawn.push_back(1 + static_cast<std::int64_t>(noise.item_key("stages", item).below(stages_.size())));
  // Not the first slots, as in the published model: a slot keeps to its own part of the data.
  const auto dropping = static_cast<std::int64_t>(dropout * static_cast<double>(noise.global_size()));
  return to_device(
      at::tensor(drawn).masked_fill(noise.places("dropping", items) >= dropping, std::ssize(stages_)));
}

Quantized ResidualQuantizer::operator()(const at::Tensor& hidden, const at::Tensor& kept_stages) const {
  const Autocast exact(at::kFloat);
  at::Tensor residual = widened(hidden);
  const at::Tensor zero = at::zeros({}, residual.options());
  Quantized sum{.latents = zero, .commitment_loss = zero, .codebook_loss = zero};
  std::vector<at::Tensor> codes;
  for (const Stage& stage : stages_) {
    const at::Tensor is_kept = kept_stages.defined()
                                   ? (kept_stages > std::ssize(codes)).view({-1, 1, 1}).to(zero.options())
                                   : zero + 1;
    const at::Tensor wanted = stage.narrow(residual);
    const at::Tensor found =
        look_up(stage.codebook, codes.emplace_back(nearest_codes(wanted, stage.codebook)));
    sum.commitment_loss = sum.commitment_loss + (is_kept * (wanted - found.detach()).square()).mean();
    sum.codebook_loss = sum.codebook_loss + (is_kept * (found - wanted.detach()).square()).mean();
    // The value of the code, with the gradient passed straight through.
    const at::Tensor part = stage.widen(wanted + (found - wanted).detach());
    sum.latents = sum.latents + (is_kept * part);
    residual = residual - part;
  }
  sum.codes = at::stack(codes, 1);
  return sum;
}

at::Tensor ResidualQuantizer::latents_of(const at::Tensor& codes) const {
  at::Tensor sum;
  for (std::int64_t i = 0; i < codes.size(1); ++i) {
    const Stage& stage = stages_.at(static_cast<std::size_t>(i));
    const at::Tensor part = stage.widen(look_up(stage.codebook, codes.select(1, i)));
    sum = i == 0 ? part : sum + part;
  }
  return sum;
}

}  // namespace shardwave
