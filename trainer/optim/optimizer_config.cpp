#include "shardwave/trainer/optim/optimizer_config.h"

#include "shardwave/trainer/config/settings.h"

namespace shardwave {

OptimizerConfig read_optimizer(Settings& settings, const OptimizerConfig& defaults) {
  // AdamW divides by 1 - beta, and by eps where a gradient is zero.
  constexpr Bounds<double> kBeta{0, 0.999999};
  return {.lr = settings.number("optimizer.lr", defaults.lr),
          .grad_clip = settings.number("optimizer.grad_clip", defaults.grad_clip),
          .beta1 = settings.number("optimizer.beta1", defaults.beta1, kBeta),
          .beta2 = settings.number("optimizer.beta2", defaults.beta2, kBeta),
          .eps = settings.number("optimizer.eps", defaults.eps, {.low = 1e-30}),
          .weight_decay = settings.number("optimizer.weight_decay", defaults.weight_decay)};
}

}  // namespace shardwave
