#include "shardwave/trainer/recipes/latent_diffusion/diffusion.h"

#include <cmath>
#include <numbers>

#include "shardwave/trainer/device/device.h"
#include "shardwave/trainer/recipes/shared/denoising.h"

namespace shardwave::latent {
namespace {

constexpr double kRightAngle = std::numbers::pi / 2;

at::Tensor step_noise(const Noise& noise, std::int64_t step, const at::Tensor& like) {
  return noise.with(static_cast<std::uint64_t>(step)).normal("step", like);
}

at::Tensor ddim(const SamplerConfig& config, const Model& model, at::Tensor x, const Noise& noise) {
  const auto time_at = [&](std::int64_t step) {
    return 1 - (static_cast<double>(step) / static_cast<double>(config.steps));
  };
  for (std::int64_t step = 0; step < config.steps; ++step) {
    const double signal = std::cos(kRightAngle * time_at(step));
    const double deviation = std::sin(kRightAngle * time_at(step));
    const double next_signal = std::cos(kRightAngle * time_at(step + 1));
    const at::Tensor v = model(x, time_at(step));
    x = ddim_step((signal * x) - (deviation * v), (deviation * x) + (signal * v),
                  {.signal = signal * signal, .next_signal = next_signal * next_signal, .eta = config.eta},
                  [&] { return step_noise(noise, step, v); });
  }
  return x;
}

double sigma_at(const SamplerConfig& config, std::int64_t step) {
  const double left = step == 0 ? 1 : 1 - (static_cast<double>(step) / static_cast<double>(config.steps - 1));
  return config.sigma_min * std::pow(config.sigma_max / config.sigma_min, std::pow(left, config.rho));
}

/// The data in x = data + sigma * noise.
at::Tensor denoise(const Model& model, const at::Tensor& x, double sigma) {
  const double signal = 1 / std::hypot(1, sigma);
  return (signal * signal * x) - (sigma * signal * model(signal * x, std::atan(sigma) / kRightAngle));
}

/// With an eta of 0, the SDE solver is the deterministic one.
at::Tensor dpm_solver(const SamplerConfig& config, const Model& model, at::Tensor x, const Noise& noise) {
  at::Tensor last_clean;
  double last_stride = 0;
  for (std::int64_t step = 0; step + 1 < config.steps; ++step) {
    const double sigma = sigma_at(config, step);
    const double next_sigma = sigma_at(config, step + 1);
    const double stride = std::log(sigma / next_sigma);
    const at::Tensor clean = denoise(model, x, sigma);
    const at::Tensor aim =
        last_stride > 0 ? at::add(clean, clean - last_clean, stride / (2 * last_stride)) : clean;
    x = at::lerp(x, aim, -std::expm1(-(1 + config.eta) * stride));
    if (config.eta > 0)
      x = at::add(x, step_noise(noise, step, x),
                  next_sigma * std::sqrt(-std::expm1(-2 * config.eta * stride)));
    last_clean = clean;
    last_stride = stride;
  }
  return denoise(model, x, sigma_at(config, config.steps - 1));
}

}  // namespace

Task task_at(Objective objective, const at::Tensor& times) {
  const at::Tensor t = times.view({-1, 1, 1});
  if (objective == Objective::kRectifiedFlow) {
    const at::Tensor one = at::ones_like(t);
    return {.input = {.signal = 1 - t, .noise = t}, .target = {.signal = -one, .noise = one}};
  }
  const at::Tensor cos = (kRightAngle * t).cos();
  const at::Tensor sin = (kRightAngle * t).sin();
  return {.input = {.signal = cos, .noise = sin}, .target = {.signal = -sin, .noise = cos}};
}

at::Tensor draw_times(const LossConfig& config, const Noise& noise, const at::Tensor& latents) {
  const at::Tensor like = latents.new_empty({latents.size(0)});
  if (config.logit_normal_times) return noise.normal("time", like).sigmoid();
  const at::Tensor strata = to_device(noise.places("stratum", like.size(0)).to(like.dtype()));
  return (strata + noise.uniform("time", like)) / noise.global_size();
}

at::Tensor trivial_prediction(const Task& task, const at::Tensor& noisy, const at::Tensor& latents,
                              const at::Tensor& valid) {
  constexpr double kLeastVariance = 1e-12;
  const at::Tensor weights =
      valid.defined() ? valid.unsqueeze(2).to(latents.dtype()) : at::ones_like(latents.narrow(2, 0, 1));
  const auto over_time = [&](const at::Tensor& x) {
    return (x * weights).sum(1, /*keepdim=*/true) / weights.sum(1, /*keepdim=*/true).clamp_min(1);
  };
  const at::Tensor mean = over_time(latents);
  const at::Tensor variance = over_time((latents - mean).square());
  const auto& [signal, deviation] = task.input;
  const at::Tensor surprise = (noisy - (signal * mean)) /
                              ((signal.square() * variance) + deviation.square()).clamp_min(kLeastVariance);
  return task.target(mean + (signal * variance * surprise), deviation * surprise);
}

at::Tensor run_sampler(const SamplerConfig& config, const Model& model, const at::Tensor& latents,
                       const Noise& noise) {
  const at::Tensor start = noise.normal("start", latents);
  if (config.kind == SamplerConfig::Kind::kDdim) return ddim(config, model, start, noise);
  if (config.kind == SamplerConfig::Kind::kEuler) {
    return euler_flow(start, config.steps,
                      [&](const at::Tensor& x, double time, double /*next_time*/) { return model(x, time); });
  }
  const at::Tensor loud = config.sigma_max * start;
  return dpm_solver(config, model, config.variation ? latents + loud : loud, noise);
}

}  // namespace shardwave::latent
