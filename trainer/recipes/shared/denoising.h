#pragma once

#include <cstdint>
#include <functional>

#include "shardwave/trainer/recipes/recipe.h"

// What the diffusion and flow recipes have in common, as functions of tensors whose first axis is the batch.
namespace shardwave {

/// Each item's mean squared error, (batch), in at least float32. `valid` is bool (batch, frames) where time
/// is the second axis, or undefined for all frames. An item without a valid frame has 0.
at::Tensor item_mse(const at::Tensor& prediction, const at::Tensor& target, const at::Tensor& valid = {});

/// The mean over all valid frames of the batch, so Phase::count should give their number.
at::Tensor masked_mse(const at::Tensor& prediction, const at::Tensor& target, const at::Tensor& valid = {});

/// The terms `prefix`0, `prefix`1 and so on: the weighted mean of the `errors` whose `places` lie in each of
/// so many equal parts of 0 to 1. All three tensors are (batch).
NamedTensors binned_errors(const std::string& prefix, int bins, const at::Tensor& places,
                           const at::Tensor& errors, const at::Tensor& weights);

/// Two batches as one, so that both sides of guidance take one pass. Undefined if they are.
at::Tensor paired(const at::Tensor& conditional, const at::Tensor& unconditional);

/// Classifier-free guidance: `scale` 1 gives `conditional`. `rescale` is the share by which the result's
/// deviation over the last axis is brought back to that of `conditional`.
at::Tensor guide(const at::Tensor& conditional, const at::Tensor& unconditional, double scale,
                 double rescale = 0);

/// The velocity at `x` for the step from `time` to `next_time`.
using Velocity = std::function<at::Tensor(const at::Tensor& x, double time, double next_time)>;

/// Follows `velocity` in equal steps from the noise `x` at time 1 to `end_time`.
at::Tensor euler_flow(at::Tensor x, std::int64_t steps, const Velocity& velocity, double end_time = 0);

/// A step of DDIM between two shares of signal in the variance (alpha bar), of which the first is below 1.
struct DdimStep {
  double signal = 0;
  double next_signal = 1;
  /// 0 is deterministic; 1 has the variance of ancestral sampling.
  double eta = 0;
};

/// The next x, from the model's estimates of the `clean` data and of the `noise` in this x. `draw` gives new
/// unit noise, and is called only if the step adds some.
at::Tensor ddim_step(const at::Tensor& clean, const at::Tensor& noise, const DdimStep& step,
                     const std::function<at::Tensor()>& draw);

}  // namespace shardwave
