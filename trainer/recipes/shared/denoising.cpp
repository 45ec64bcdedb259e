#include "shardwave/trainer/recipes/shared/denoising.h"

#include <algorithm>
#include <cmath>

#include "shardwave/trainer/nn/precision.h"

namespace shardwave {
namespace {

/// (batch, frames), with 0 for those that are not valid.
at::Tensor frame_mse(const at::Tensor& prediction, const at::Tensor& target, const at::Tensor& valid) {
  const at::Tensor errors = (widened(prediction) - widened(target)).square().unsqueeze(-1).flatten(2).mean(2);
  return valid.defined() ? errors.masked_fill(~valid, 0) : errors;
}

}  // namespace

at::Tensor item_mse(const at::Tensor& prediction, const at::Tensor& target, const at::Tensor& valid) {
  const at::Tensor errors = frame_mse(prediction, target, valid);
  return valid.defined() ? errors.sum(1) / valid.sum(1).clamp_min(1) : errors.mean(1);
}

at::Tensor masked_mse(const at::Tensor& prediction, const at::Tensor& target, const at::Tensor& valid) {
  const at::Tensor errors = frame_mse(prediction, target, valid);
  return valid.defined() ? errors.sum() / valid.sum().clamp_min(1) : errors.mean();
}

NamedTensors binned_errors(const std::string& prefix, int bins, const at::Tensor& places,
                           const at::Tensor& errors, const at::Tensor& weights) {
  const at::Tensor bin_of_item = (places * bins).floor().clamp_max(bins - 1);
  NamedTensors terms;
  for (int bin = 0; bin < bins; ++bin) {
    const at::Tensor counted = weights * (bin_of_item == bin);
    terms[prefix + std::to_string(bin)] = ratio((errors * counted).sum(), counted.sum());
  }
  return terms;
}

at::Tensor paired(const at::Tensor& conditional, const at::Tensor& unconditional) {
  return conditional.defined() ? at::cat({conditional, unconditional}) : conditional;
}

at::Tensor guide(const at::Tensor& conditional, const at::Tensor& unconditional, double scale,
                 double rescale) {
  at::Tensor guided = at::lerp(unconditional, conditional, scale);
  if (rescale == 0) return guided;
  const auto deviation = [](const at::Tensor& x) {
    constexpr double kLeast = 1e-12;
    return x.std(at::IntArrayRef{-1}, /*unbiased=*/false, /*keepdim=*/true).clamp_min(kLeast);
  };
  return at::lerp(guided, guided * (deviation(conditional) / deviation(guided)), rescale);
}

at::Tensor euler_flow(at::Tensor x, std::int64_t steps, const Velocity& velocity, double end_time) {
  const auto time_at = [=](std::int64_t step) {
    return std::lerp(1.0, end_time, static_cast<double>(step) / static_cast<double>(steps));
  };
  for (std::int64_t step = 0; step < steps; ++step) {
    const double time = time_at(step);
    const double next_time = time_at(step + 1);
    x = at::add(x, velocity(x, time, next_time), next_time - time);
  }
  return x;
}

at::Tensor ddim_step(const at::Tensor& clean, const at::Tensor& noise, const DdimStep& step,
                     const std::function<at::Tensor()>& draw) {
  const double variance = 1 - step.next_signal;
  const double fresh =
      step.eta * step.eta * (variance / (1 - step.signal)) * (1 - (step.signal / step.next_signal));
  const at::Tensor x =
      at::add(std::sqrt(step.next_signal) * clean, noise, std::sqrt(std::max(0.0, variance - fresh)));
  return fresh > 0 ? at::add(x, draw(), std::sqrt(fresh)) : x;
}

}  // namespace shardwave
