#include "shardwave/trainer/config/schedule.h"

#include <algorithm>
#include <cmath>
#include <numbers>

#include "shardwave/trainer/config/settings.h"

namespace shardwave {
namespace {

double decay_of(const Schedule& schedule, double i, double updates) {
  using Kind = Schedule::Kind;
  switch (schedule.kind) {
    case Kind::kInverse:
      return std::pow(1 + (i / schedule.inverse_steps), -schedule.inverse_power);
    case Kind::kExponential:
      return std::pow(schedule.exponential_decay, i);
    case Kind::kCosine:
      return (1 + std::cos(std::numbers::pi * i / updates)) / 2;
    case Kind::kStep:
      return std::pow(schedule.step_factor, std::ranges::count_if(schedule.milestones, [&](double share) {
                        return i >= std::floor(share * updates);
                      }));
    case Kind::kPolynomial:
      return std::pow(std::max(0.0, 1 - (i / updates)), schedule.polynomial_power);
    case Kind::kConstant:
      break;
  }
  return 1;
}

}  // namespace

double Schedule::factor(std::int64_t index, std::int64_t updates) const {
  const auto i = static_cast<double>(index);
  const auto rising = static_cast<double>(warmup_steps);
  const double released = 1 - std::pow(warmup, i + 1);
  if (i < rising) return released * (i + 1) / (rising + 1);
  return released * std::max(floor, decay_of(*this, i - rising, static_cast<double>(updates)));
}

Schedule read_schedule(Settings& settings) {
  Schedule schedule;
  schedule.kind = settings.one_of<Schedule::Kind>(
      "schedule.kind", {"constant", "inverse", "exponential", "cosine", "step", "polynomial"});
  schedule.warmup = settings.number("schedule.warmup", schedule.warmup);
  settings.check(schedule.warmup < 1, "schedule.warmup", "must be below 1",
                 "it is a decay per step, not a number of steps: 0.999 warms up over about 1000; or set "
                 "schedule.warmup_steps");
  schedule.inverse_steps = settings.number("schedule.inverse_steps", schedule.inverse_steps, {.low = 1});
  schedule.inverse_power = settings.number("schedule.inverse_power", schedule.inverse_power);
  schedule.exponential_decay =
      settings.number("schedule.exponential_decay", schedule.exponential_decay, {0, 1});
  schedule.warmup_steps = settings.number("schedule.warmup_steps", schedule.warmup_steps);
  schedule.milestones = settings.numbers("schedule.milestones", schedule.milestones, {0, 1});
  schedule.step_factor = settings.number("schedule.step_factor", schedule.step_factor, {0, 1});
  schedule.polynomial_power = settings.number("schedule.polynomial_power", schedule.polynomial_power);
  schedule.floor = settings.number("schedule.floor", schedule.floor, {0, 1});
  return schedule;
}

}  // namespace shardwave
