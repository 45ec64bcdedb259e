#include "shardwave/loaders/chain/augmentations.h"

#include <fmt/core.h>

#include <algorithm>
#include <bit>
#include <cmath>

#include "shardwave/dataio/audio/convert/levels.h"
#include "shardwave/loaders/transforms/transform.h"

namespace shardwave {
namespace {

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

/// Silence stays as it is, since raising it could overflow.
double gain_to(double wanted_db, double level_db) { return level_db > -200 ? wanted_db - level_db : 0; }

/// Normalisation, gain and polarity. They make one factor, so each sample is visited and rounded once.
class Gain : public Transform {
 public:
  explicit Gain(const LoaderOptions& options)
      : peak_db_(options.peak_db),
        loudness_lufs_(options.loudness_lufs),
        range_db_(options.gain_db),
        polarity_probability_(options.polarity_probability) {}

  void apply(Example& example, std::span<const Planar> /*partners*/, RandomKey key) const override {
    const Planar& leading = example.audio[0].samples;
    double db = 0;
    if (peak_db_) db = gain_to(*peak_db_, peak_db(leading));
    if (loudness_lufs_) db = gain_to(*loudness_lufs_, loudness_lufs(leading, example.sample_rate_hz));
    if (range_db_) db += std::lerp(range_db_->first, range_db_->second, key.with("gain").uniform());
    const double sign = key.with("polarity").uniform() < polarity_probability_ ? -1 : 1;
    const auto factor = static_cast<float>(sign * std::pow(10.0, db / 20));
    for (const auto& [name, samples, memory] : example.audio) {
      for (int c = 0; c < samples.channels && factor != 1; ++c) {
        for (float& sample : samples.channel(c)) sample *= factor;
      }
    }
  }

  bool is_random() const override { return range_db_ || polarity_probability_ > 0; }

  Json json() const override {
    Json own{{"polarity_probability", polarity_probability_}};
    if (peak_db_) own["peak_db"] = *peak_db_;
    if (loudness_lufs_) own["loudness_lufs"] = *loudness_lufs_;
    if (range_db_) own["gain_db"] = *range_db_;
    return {{"gain", own}};
  }

  void check(const AudioFormat& crops) const override {
    if (loudness_lufs_ && static_cast<double>(crops.frames) < 0.4 * crops.sample_rate_hz)
      throw UsageError({}, "loudness is not defined for crops under 0.4 s",
                       fmt::format("raise {}, or use {}", option("seconds"), option("peak_db")));
  }

 private:
  std::optional<double> peak_db_;
  std::optional<double> loudness_lufs_;
  std::optional<std::pair<double, double>> range_db_;
  double polarity_probability_;
};

class ChannelSwap : public Transform {
 public:
  explicit ChannelSwap(double probability) : probability_(probability) {}

  void apply(Example& example, std::span<const Planar> /*partners*/, RandomKey key) const override {
    if (key.with("swap").uniform() >= probability_) return;
    for (const auto& [name, samples, memory] : example.audio)
      std::ranges::swap_ranges(samples.channel(0), samples.channel(1));
  }

  bool is_random() const override { return true; }
  Json json() const override { return {{"channel_swap", {{"probability", probability_}}}}; }

  void check(const AudioFormat& crops) const override {
    if (crops.channels < 2)
      throw UsageError({}, "audio of one channel has none to swap",
                       "leave out " + option("channel_swap_probability"));
  }

 private:
  double probability_;
};

}  // namespace

std::vector<std::shared_ptr<const Transform>> augmentations_of(const LoaderOptions& options) {
  std::vector<std::shared_ptr<const Transform>> all;
  if (options.peak_db || options.loudness_lufs || options.gain_db || options.polarity_probability > 0)
    all.push_back(std::make_shared<Gain>(options));
  if (options.channel_swap_probability > 0)
    all.push_back(std::make_shared<ChannelSwap>(options.channel_swap_probability));
  return all;
}

}  // namespace shardwave
