#pragma once

#include <functional>
#include <vector>

#include "shardwave/trainer/recipes/recipe.h"
#include "shardwave/trainer/recipes/waveform_diffusion/waveform_diffusion_config.h"

// Ho et al. (2020), with the learned variance of Nichol and Dhariwal (2021). Signals are (batch, channels,
// time).
namespace shardwave {

/// From noisy signals and their steps (batch) to the prediction, in float32. With a learned variance, its
/// values follow as further channels.
using StepNetwork = std::function<at::Tensor(const at::Tensor& noisy, const at::Tensor& steps)>;

class GaussianDiffusion {
 public:
  /// Visits only the `kept` steps.
  GaussianDiffusion(const GaussianDiffusionConfig& config, const std::vector<std::int64_t>& kept);

  /// The terms are "mse", "vb" if the bound is in the loss, and on request "baseline_mse": that of the best
  /// multiple of the noisy signal, for one who knows each item's power.
  Loss loss(const StepNetwork& network, const at::Tensor& clean, const Noise& noise,
            bool with_baseline) const;

  /// Signals of the shape, type and device of `like`.
  at::Tensor sample(const StepNetwork& network, const at::Tensor& like, const WaveformSamplerConfig& sampler,
                    const Noise& noise) const;

 private:
  GaussianDiffusionConfig config_;
  std::vector<NoiseLevel> levels_;
};

}  // namespace shardwave
