#include "shardwave/loaders/batching/augment.h"

#include <algorithm>
#include <bit>
#include <cmath>

#include "shardwave/sharder/prepare/levels.h"

namespace shardwave {
namespace {

/// Raising anything quieter could overflow.
constexpr double kSilenceDb = -200;

double peak_db(const Planar& samples) {
  // Magnitudes order as their bits do, and a maximum of integers takes many at a time.
  std::int32_t peak = 0;
  for (int c = 0; c < samples.channels; ++c) {
    for (const float sample : samples.channel(c))
      peak = std::max(peak, std::bit_cast<std::int32_t>(std::abs(sample)));
  }
  return 20 * std::log10(double{std::bit_cast<float>(peak)});
}

double loudness_lufs(const Planar& samples, int rate_hz) {
  Levels levels({samples.frames, rate_hz, samples.channels}, true);
  levels.add(samples);
  return levels.loudness_lufs();
}

double gain_to(double wanted_db, double level_db) { return level_db > kSilenceDb ? wanted_db - level_db : 0; }

}  // namespace

double loudest_db(const Planar& samples, int rate_hz) {
  Levels levels({samples.frames, rate_hz, samples.channels}, false);
  levels.add(samples);
  return levels.loudest_db();
}

bool Augmentation::is_wanted(const LoaderOptions& options) {
  return options.peak_db || options.loudness_lufs || options.gain_db || options.polarity_probability > 0 ||
         options.channel_swap_probability > 0;
}

Augmentation::Augmentation(const LoaderOptions& options, RandomKey key, const Planar& leading, int rate_hz)
    : swaps_(key.with("swap").uniform() < options.channel_swap_probability) {
  double db = 0;
  if (options.peak_db) db = gain_to(*options.peak_db, peak_db(leading));
  if (options.loudness_lufs) db = gain_to(*options.loudness_lufs, loudness_lufs(leading, rate_hz));
  if (options.gain_db)
    db += std::lerp(options.gain_db->first, options.gain_db->second, key.with("gain").uniform());
  factor_ = static_cast<float>(std::pow(10.0, db / 20));
  if (key.with("polarity").uniform() < options.polarity_probability) factor_ = -factor_;
}

void Augmentation::apply(const Planar& samples) const {
  if (swaps_) std::ranges::swap_ranges(samples.channel(0), samples.channel(1));
  const float factor = factor_;
  for (int c = 0; c < samples.channels && factor != 1; ++c) {
    for (float& sample : samples.channel(c)) sample *= factor;
  }
}

}  // namespace shardwave
