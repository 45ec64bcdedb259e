#include "shardwave/trainer/recipes/waveform_diffusion/gaussian_diffusion.h"

#include <cmath>
#include <numbers>
#include <span>

#include "shardwave/trainer/device/device.h"
#include "shardwave/trainer/recipes/shared/denoising.h"

namespace shardwave {
namespace {

/// The tables' values for each item, as (batch, 1, 1). They are worked out in float64.
struct Coefficients {
  at::Tensor steps;  ///< (batch).
  at::Tensor signal_root;
  at::Tensor noise_root;
  at::Tensor clean_weight;
  at::Tensor noisy_weight;
  at::Tensor small_log_variance;
  at::Tensor log_beta;

  Coefficients(std::span<const NoiseLevel> levels, at::ScalarType type) {
    std::vector<double> values;
    for (const NoiseLevel& level : levels) {
      values.insert(values.end(),
                    {static_cast<double>(level.step), std::sqrt(level.signal), std::sqrt(1 - level.signal),
                     level.clean_weight, level.noisy_weight, level.log_variance, std::log(level.beta)});
    }
    const std::vector<at::Tensor> columns =
        to_device(at::tensor(values, at::kDouble).to(type)).view({std::ssize(levels), -1, 1, 1}).unbind(1);
    steps = columns[0].flatten();
    signal_root = columns[1];
    noise_root = columns[2];
    clean_weight = columns[3];
    noisy_weight = columns[4];
    small_log_variance = columns[5];
    log_beta = columns[6];
  }

  at::Tensor is_first() const { return steps.view({-1, 1, 1}) == 0; }
  at::Tensor noise_in(const at::Tensor& noisy, const at::Tensor& clean) const {
    return (noisy - (signal_root * clean)) / noise_root;
  }
};

at::Tensor clean_of(const GaussianDiffusionConfig& config, const Coefficients& now, const at::Tensor& noisy,
                    const at::Tensor& prediction) {
  return config.predict_xstart ? prediction : (noisy - (now.noise_root * prediction)) / now.signal_root;
}

at::Tensor log_variance_of(const GaussianDiffusionConfig& config, const Coefficients& now,
                           const at::Tensor& output) {
  if (config.learn_sigma) {
    const at::Tensor share = (output.chunk(2, 1)[1] + 1) / 2;
    return now.small_log_variance + (share * (now.log_beta - now.small_log_variance));
  }
  return config.sigma_small ? now.small_log_variance
                            : at::where(now.is_first(), now.small_log_variance, now.log_beta);
}

/// Of the normal distribution function, by the approximation that GELU uses.
at::Tensor log_odds_below(const at::Tensor& x) {
  return 2 * std::sqrt(2 / std::numbers::pi) * (x + (0.044715 * x.pow(3)));
}

/// In nats, of `clean` under a Gaussian whose mean is `error` below it.
at::Tensor surprise(GaussianDiffusionConfig::Likelihood likelihood, const at::Tensor& clean,
                    const at::Tensor& error, const at::Tensor& log_variance) {
  const at::Tensor precision_root = at::exp(-log_variance / 2);
  if (likelihood == GaussianDiffusionConfig::Likelihood::kContinuous)
    return (std::log(2 * std::numbers::pi) + log_variance + (error * precision_root).square()) / 2;
  // 256 bins from -1 to 1, of which the outer ones have no end.
  constexpr double kHalfBin = 1.0 / 255;
  constexpr double kOuterBin = 0.999;
  const at::Tensor upper =
      log_odds_below((error + kHalfBin) * precision_root).masked_fill(clean > kOuterBin, HUGE_VAL);
  const at::Tensor lower =
      log_odds_below((error - kHalfBin) * precision_root).masked_fill(clean < -kOuterBin, -HUGE_VAL);
  // sigmoid(upper) - sigmoid(lower), in a form that does not cancel in the tails.
  return -at::log((at::sigmoid(upper) * at::sigmoid(-lower) * -at::expm1(lower - upper)).clamp_min(1e-12));
}

/// The items' terms of the variational bound, in bits a value.
at::Tensor bound_of(const GaussianDiffusionConfig& config, const Coefficients& now, const at::Tensor& clean,
                    const at::Tensor& estimate, const at::Tensor& log_variance) {
  // Both means have the same part of the noisy signal. At the first step the true one is `clean` itself.
  const at::Tensor error = now.clean_weight * (clean - estimate);
  const at::Tensor excess = log_variance - now.small_log_variance;
  const at::Tensor divergence = (excess + at::expm1(-excess) + (error.square() * at::exp(-log_variance))) / 2;
  return at::where(now.is_first(), surprise(config.likelihood, clean, error, log_variance), divergence)
             .mean() /
         std::numbers::ln2;
}

}  // namespace

GaussianDiffusion::GaussianDiffusion(const GaussianDiffusionConfig& config,
                                     const std::vector<std::int64_t>& kept)
    : config_(config), levels_(noise_levels(config.schedule, config.steps, kept)) {}

Loss GaussianDiffusion::loss(const StepNetwork& network, const at::Tensor& clean, const Noise& noise,
                             bool with_baseline) const {
  std::vector<NoiseLevel> drawn(static_cast<std::size_t>(clean.size(0)));
  for (std::int64_t item = 0; NoiseLevel& level : drawn)
    level = levels_[noise.item_key("step", item++).below(levels_.size())];
  const Coefficients now(drawn, clean.scalar_type());
  const at::Tensor added = noise.normal("noise", clean);
  const at::Tensor noisy = (now.signal_root * clean) + (now.noise_root * added);
  const at::Tensor output = network(noisy, now.steps);
  const at::Tensor prediction = output.narrow(1, 0, clean.size(1));
  const at::Tensor target = config_.predict_xstart ? clean : added;

  Loss loss{.total = at::mse_loss(prediction, target)};
  loss.terms["mse"] = loss.total;
  if (config_.learn_sigma || config_.use_kl) {
    // Beside the squared error, the bound trains only the variance.
    const at::Tensor estimate =
        clean_of(config_, now, noisy, config_.use_kl ? prediction : prediction.detach());
    const at::Tensor bound = bound_of(config_, now, clean, estimate, log_variance_of(config_, now, output));
    const auto steps = static_cast<double>(levels_.size());
    loss.terms["vb"] = bound;
    loss.total = config_.use_kl ? steps * bound
                                : loss.total + ((config_.rescale_learned_sigmas ? steps / 1000 : 1) * bound);
  }
  if (with_baseline) {
    const at::Tensor power = clean.square().mean({1, 2}, /*keepdim=*/true);
    const at::Tensor unit = noisy / ((now.signal_root.square() * power) + now.noise_root.square());
    loss.terms["baseline_mse"] =
        at::mse_loss(unit * (config_.predict_xstart ? now.signal_root * power : now.noise_root), target);
  }
  return loss;
}

at::Tensor GaussianDiffusion::sample(const StepNetwork& network, const at::Tensor& like,
                                     const WaveformSamplerConfig& sampler, const Noise& noise) const {
  at::Tensor x = noise.normal("start", like);
  for (std::size_t index = levels_.size(); index-- > 0;) {
    const NoiseLevel& level = levels_[index];
    const Coefficients now({&level, 1}, x.scalar_type());
    const at::Tensor output = network(x, now.steps.expand({x.size(0)}));
    at::Tensor clean = clean_of(config_, now, x, output.narrow(1, 0, x.size(1)));
    if (sampler.clip) clean = clean.clamp(-1, 1);
    const auto draw = [&] { return noise.with(index).normal("step", like); };
    if (sampler.kind == WaveformSamplerConfig::Kind::kDdim) {
      x = ddim_step(clean, now.noise_in(x, clean),
                    {.signal = level.signal, .next_signal = level.signal_before, .eta = sampler.eta}, draw);
    } else {
      x = (now.clean_weight * clean) + (now.noisy_weight * x);
      if (index > 0) x = x + (at::exp(log_variance_of(config_, now, output) / 2) * draw());
    }
  }
  return x;
}

}  // namespace shardwave
