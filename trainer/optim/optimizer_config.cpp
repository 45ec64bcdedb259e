#include "shardwave/trainer/optim/optimizer_config.h"

#include <fnmatch.h>

#include <algorithm>

#include "shardwave/trainer/config/settings.h"

namespace shardwave {
namespace {

ParameterGroup read_group(Settings& settings, const std::string& name) {
  const std::string section = "optimizer.groups." + name;
  ParameterGroup group{.name = name,
                       .match = settings.texts(section + ".match"),
                       .lr_scale = settings.number(section + ".lr_scale", 1.0),
                       .weight_decay = settings.optional_number<double>(section + ".weight_decay", {})};
  settings.check(!group.match.empty(), section + ".match", "is not set",
                 "give patterns, such as ['encoder.*']");
  return group;
}

}  // namespace

bool ParameterGroup::holds(const std::string& parameter) const {
  return std::ranges::any_of(match, [&](const std::string& pattern) {
    return ::fnmatch(pattern.c_str(), parameter.c_str(), 0) == 0;
  });
}

OptimizerConfig read_optimizer(Settings& settings, const OptimizerConfig& defaults) {
  // AdamW divides by 1 - beta, and by eps where a gradient is zero.
  constexpr Bounds<double> kBeta{0, 0.999999};
  OptimizerConfig config{
      .lr = settings.number("optimizer.lr", defaults.lr),
      .grad_clip = settings.number("optimizer.grad_clip", defaults.grad_clip),
      .beta1 = settings.number("optimizer.beta1", defaults.beta1, kBeta),
      .beta2 = settings.number("optimizer.beta2", defaults.beta2, kBeta),
      .eps = settings.number("optimizer.eps", defaults.eps, {.low = 1e-30}),
      .weight_decay = settings.number("optimizer.weight_decay", defaults.weight_decay),
      .kind = settings.one_of<OptimizerConfig::Kind>("optimizer.kind", {"adamw", "schedule_free"}),
      .decay_min_axes = settings.number("optimizer.decay_min_axes", defaults.decay_min_axes),
      .scale_by_ranks = settings.flag("optimizer.scale_by_ranks", defaults.scale_by_ranks),
      .step_power = settings.number("optimizer.average_step_power", defaults.step_power),
      .rate_power = settings.number("optimizer.average_rate_power", defaults.rate_power)};
  for (const std::string& name : settings.sections_in("optimizer.groups"))
    config.groups.push_back(read_group(settings, name));
  settings.check(config.kind == OptimizerConfig::Kind::kAdamW || config.beta1 > 0, "optimizer.beta1",
                 "is 0, by which schedule_free would divide", "use about 0.9");
  return config;
}

}  // namespace shardwave
