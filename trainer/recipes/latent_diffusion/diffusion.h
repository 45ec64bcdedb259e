#pragma once

#include <functional>

#include "shardwave/trainer/nn/noise.h"
#include "shardwave/trainer/recipes/latent_diffusion/latent_diffusion_config.h"

// The objectives and their samplers. Time 0 is data, and 1 is noise. Latents are (batch, frames, channels).
namespace shardwave::latent {

/// A weighted sum of data and noise. The weights are (batch, 1, 1).
struct Blend {
  at::Tensor signal;
  at::Tensor noise;

  at::Tensor operator()(const at::Tensor& data, const at::Tensor& draws) const {
    return (signal * data) + (noise * draws);
  }
};

/// What the network is given at some times, and what it is to answer.
struct Task {
  Blend input;
  Blend target;
};

Task task_at(Objective objective, const at::Tensor& times);

/// One for each item of `latents`. Uniform times are spread evenly over the global batch.
at::Tensor draw_times(const LossConfig& config, const Noise& noise, const at::Tensor& latents);

/// The best answer to `noisy` if `latents` were white Gaussian noise with each item's own mean and variance
/// in each channel. A model that does not beat it has learned nothing about time or conditions.
at::Tensor trivial_prediction(const Task& task, const at::Tensor& noisy, const at::Tensor& latents,
                              const at::Tensor& valid);

using Model = std::function<at::Tensor(const at::Tensor& x, double time)>;

/// In the shape of `latents`, whose values only a variation uses.
at::Tensor run_sampler(const SamplerConfig& config, const Model& model, const at::Tensor& latents,
                       const Noise& noise);

}  // namespace shardwave::latent
