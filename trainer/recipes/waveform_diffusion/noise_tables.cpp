#include "shardwave/trainer/recipes/waveform_diffusion/noise_tables.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <numbers>
#include <numeric>

#include "shardwave/dataio/core/error.h"
#include "shardwave/dataio/core/parse_whole.h"
#include "shardwave/dataio/core/text.h"

namespace shardwave {
namespace {

using Steps = std::vector<std::int64_t>;

double beta_of(NoiseSchedule schedule, double step, double steps) {
  if (schedule == NoiseSchedule::kLinear) return std::lerp(0.1 / steps, 20 / steps, step / (steps - 1));
  const auto signal = [steps](double done) {
    return std::pow(std::cos(((done / steps) + 0.008) / 1.008 * std::numbers::pi / 2), 2);
  };
  return std::min(0.999, 1 - (signal(step + 1) / signal(step)));
}

std::int64_t count_in(std::string_view text) {
  text = trimmed(text);
  const std::int64_t count = parse_whole<std::int64_t>(text).value_or(0);
  if (count < 1) {
    throw UsageError({}, fmt::format("holds '{}', which is no count of steps", excerpt(text)),
                     "write it like 250, ddim50 or \"10,15,20\"");
  }
  return count;
}

Steps strided_steps(std::int64_t count, std::int64_t steps) {
  // The smallest stride that gives no more than so many.
  const std::int64_t stride = ((steps - 1) / count) + 1;
  Steps kept;
  for (std::int64_t step = 0; step < steps; step += stride) kept.push_back(step);
  if (std::ssize(kept) != count) {
    throw UsageError({}, fmt::format("asks for {} of {} steps, which no whole stride gives", count, steps),
                     fmt::format("use ddim{}, or a count without 'ddim'", kept.size()));
  }
  return kept;
}

Steps sectioned_steps(std::string_view counts, std::int64_t steps) {
  const std::int64_t sections = std::ranges::count(counts, ',') + 1;
  Steps kept;
  std::int64_t start = 0;
  for (std::int64_t section = 0; section < sections; ++section) {
    const std::size_t end = std::min(counts.find(','), counts.size());
    const std::int64_t count = count_in(counts.substr(0, end));
    counts.remove_prefix(std::min(end + 1, counts.size()));
    const std::int64_t size = (steps / sections) + (section < steps % sections ? 1 : 0);
    if (count > size) {
      throw UsageError({}, fmt::format("asks for {} steps of a section that has {}", count, size),
                       "ask for fewer");
    }
    // Adding up, and rounding ties to even, picks the same steps as improved-diffusion.
    const double stride =
        static_cast<double>(size - 1) / static_cast<double>(std::max<std::int64_t>(1, count - 1));
    double offset = 0;
    for (std::int64_t i = 0; i < count; ++i, offset += stride) kept.push_back(start + std::llrint(offset));
    start += size;
  }
  return kept;
}

}  // namespace

Steps every_step(std::int64_t steps) {
  Steps all(static_cast<std::size_t>(steps));
  std::iota(all.begin(), all.end(), 0);
  return all;
}

Steps respaced_steps(std::string_view respacing, std::int64_t steps) {
  constexpr std::string_view kStrided = "ddim";
  if (respacing.empty()) return every_step(steps);
  Steps kept = respacing.starts_with(kStrided)
                   ? strided_steps(count_in(respacing.substr(kStrided.size())), steps)
                   : sectioned_steps(respacing, steps);
  if (kept.size() < 2) throw UsageError({}, "keeps only one step", "keep at least 2");
  return kept;
}

std::vector<NoiseLevel> noise_levels(NoiseSchedule schedule, std::int64_t steps, const Steps& kept) {
  std::vector<NoiseLevel> levels;
  levels.reserve(kept.size());
  double signal = 1;
  std::int64_t next = 0;
  for (const std::int64_t step : kept) {
    const double before = signal;
    double retained = 1;
    for (; next <= step; ++next)
      retained *= 1 - beta_of(schedule, static_cast<double>(next), static_cast<double>(steps));
    signal *= retained;
    const double beta = 1 - retained;
    levels.push_back({.step = step,
                      .beta = beta,
                      .signal = signal,
                      .signal_before = before,
                      .clean_weight = beta * std::sqrt(before) / (1 - signal),
                      .noisy_weight = (1 - before) * std::sqrt(retained) / (1 - signal),
                      .log_variance = std::log(beta * (1 - before) / (1 - signal))});
  }
  levels.at(0).log_variance = levels.at(1).log_variance;
  return levels;
}

}  // namespace shardwave
