#include "shardwave/trainer/config/ema_config.h"

#include <algorithm>
#include <cmath>

#include "shardwave/trainer/config/settings.h"

namespace shardwave {

std::vector<std::string> EmaConfig::groups() const {
  if (kind == Kind::kNone) return {};
  if (kind != Kind::kPosthoc) return {"ema"};
  std::vector<std::string> names;
  names.reserve(widths.size());
  for (std::size_t i = 0; i < widths.size(); ++i) names.push_back("ema-" + std::to_string(i));
  return names;
}

std::size_t EmaConfig::main_average() const {
  if (kind != Kind::kPosthoc) return 0;
  const auto distance = [this](double width) { return std::abs(width - output_width); };
  return static_cast<std::size_t>(std::ranges::min_element(widths, {}, distance) - widths.begin());
}

double EmaConfig::kept_in(std::int64_t count, std::size_t average) const {
  constexpr std::int64_t kRampCopies = 3;
  const auto n = static_cast<double>(count);
  const auto stride = static_cast<double>(every);
  if (kind == Kind::kFixed) return std::pow(decay, stride);
  if (kind == Kind::kRamped)
    return count <= kRampCopies ? 0 : std::pow(std::min(decay, 1 - std::pow(n - 1, -ramp_power)), stride);
  if (count == every) return 0;
  return std::pow((1 - (1 / (n + 1))) * (1 - (1 / (n + 1 + stride))),
                  (exponent_of_width(widths.at(average)) + 1) * stride / 2);
}

EmaConfig read_ema(Settings& settings) {
  constexpr Bounds<double> kWidth{kNarrowestEma, kWidestEma};
  EmaConfig ema;
  ema.kind = settings.one_of<EmaConfig::Kind>("ema.kind", {"none", "fixed", "ramped", "posthoc"});
  ema.decay = settings.number("ema.decay", ema.decay, {0, 1});
  ema.ramp_power = settings.number("ema.ramp_power", ema.ramp_power);
  ema.widths = settings.numbers("ema.widths", ema.widths, kWidth);
  ema.output_width = settings.number("ema.output_width", ema.output_width, kWidth);
  ema.every = settings.number("ema.every", ema.every, {.low = 1});
  ema.start = settings.number("ema.start", ema.start);
  ema.snapshot_every = settings.number("ema.snapshot_every", ema.snapshot_every);
  std::vector<double> sorted = ema.widths;
  std::ranges::sort(sorted);
  settings.check(!sorted.empty() && std::ranges::adjacent_find(sorted) == sorted.end(), "ema.widths",
                 "is empty or repeats a width", "give different ones, such as [0.05, 0.1]");
  settings.check(ema.kind != EmaConfig::Kind::kPosthoc || ema.snapshot_every % ema.every == 0,
                 "ema.snapshot_every", "is no multiple of ema.every", "make it one");
  return ema;
}

double exponent_of_width(double relative_width) {
  // The width falls as the exponent rises from 0, so bisection finds the cubic's largest root.
  double low = 0;
  double high = 1 / relative_width;
  for (int halving = 0; halving < 64; ++halving) {
    const double y = (low + high) / 2;
    ((y + 1) / ((y + 2) * (y + 2) * (y + 3)) > relative_width * relative_width ? low : high) = y;
  }
  return low;
}

double overlap(const EmaProfile& a, const EmaProfile& b) {
  const double power = a.updates < b.updates ? b.exponent : -a.exponent;
  return (a.exponent + 1) * (b.exponent + 1) * std::pow(a.updates / b.updates, power) /
         ((a.exponent + b.exponent + 1) * std::max(a.updates, b.updates));
}

}  // namespace shardwave
