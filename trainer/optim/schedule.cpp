#include "shardwave/trainer/optim/schedule.h"

#include <algorithm>
#include <cmath>
#include <numbers>

#include "shardwave/trainer/config/settings.h"

namespace shardwave {

double Schedule::factor(std::int64_t index, std::int64_t updates) const {
  const auto i = static_cast<double>(index);
  const double released = 1 - std::pow(warmup, i + 1);
  switch (kind) {
    case Kind::kInverse:
      return released * std::pow(1 + (i / inverse_steps), -inverse_power);
    case Kind::kExponential:
      return released * std::pow(exponential_decay, i);
    case Kind::kCosine:
      return released * (1 + std::cos(std::numbers::pi * i / static_cast<double>(updates))) / 2;
    case Kind::kConstant:
      break;
  }
  return released;
}

Schedule read_schedule(Settings& settings) {
  const std::vector<std::string> names{"constant", "inverse", "exponential",
                                       "cosine"};  // In the order of Kind.
  Schedule schedule;
  schedule.kind = static_cast<Schedule::Kind>(
      std::ranges::find(names, settings.choice("schedule.kind", names)) - names.begin());
  schedule.warmup = settings.number("schedule.warmup", schedule.warmup);
  settings.check(schedule.warmup < 1, "schedule.warmup", "must be below 1",
                 "it is a decay per step, not a number of steps: 0.999 warms up over about 1000");
  schedule.inverse_steps = settings.number("schedule.inverse_steps", schedule.inverse_steps, {.low = 1});
  schedule.inverse_power = settings.number("schedule.inverse_power", schedule.inverse_power);
  schedule.exponential_decay =
      settings.number("schedule.exponential_decay", schedule.exponential_decay, {0, 1});
  return schedule;
}

}  // namespace shardwave
