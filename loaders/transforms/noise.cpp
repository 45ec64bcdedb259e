#include "shardwave/loaders/transforms/noise.h"

#include <algorithm>

#include "shardwave/dataio/audio/spectra/sums.h"

namespace shardwave::transforms {
namespace {

double energy_in(const Planar& samples) {
  double energy = 0;
  for (int c = 0; c < samples.channels; ++c) energy += energy_of(samples.channel(c));
  return energy;
}

/// Adds `clip` to all of `target`, again and again if it is shorter, with that mean energy.
void add_at_level(const Planar& target, const Planar& clip, double mean_energy) {
  if (clip.frames == 0 || target.frames == 0) return;
  const std::int64_t repeats = target.frames / clip.frames;
  const double energy = (repeats > 0 ? static_cast<double>(repeats) * energy_in(clip) : 0) +
                        energy_in(clip.slice(0, target.frames % clip.frames));
  // Raising what is nearly silence would overflow.
  if (energy < 1e-30) return;
  const auto gain = static_cast<float>(std::sqrt(mean_energy * static_cast<double>(target.frames) / energy));
  for (std::int64_t first = 0; first < target.frames; first += clip.frames) {
    const Planar part = target.slice(first, std::min(clip.frames, target.frames - first));
    for (int c = 0; c < part.channels; ++c) {
      const std::span<float> own = part.channel(c);
      const std::span<const float> other = clip.channel(c);
      for (std::size_t i = 0; i < own.size(); ++i) own[i] += gain * other[i];
    }
  }
}

class AddedNoise : public BuiltIn<NoiseOptions> {
 public:
  using BuiltIn::BuiltIn;

  std::vector<Partner> plan(RandomKey key) const override {
    std::vector<Partner> partners;
    if (!happens(options().probability, key)) return partners;
    const auto [least, most] = options().count;
    for (std::int64_t i = least + up_to(most - least, key.with("count")); i > 0; --i)
      partners.push_back({.key = key.with(i)});
    return partners;
  }

  void apply(Example& example, std::span<const Planar> partners, RandomKey key) const override {
    const Planar& own = example.samples_of(options().column);
    if (partners.empty() || own.frames == 0) return;
    const double mean_energy = energy_in(own) / static_cast<double>(own.frames);
    for (std::size_t i = 0; i < partners.size(); ++i) {
      const std::int64_t frames = options().repeat ? own.frames : std::min(own.frames, partners[i].frames);
      const double snr_db = uniform_in(options().snr_db, key.with("snr").with(i));
      add_at_level(own.slice(up_to(own.frames - frames, key.with("start").with(i)), frames), partners[i],
                   mean_energy * std::pow(10.0, -snr_db / 10));
    }
  }

  bool is_random() const override { return true; }
  const SourceSpec* partner_source() const override { return options().source.if_set(); }

  TransformPtr fit(ExampleForm& form) const override {
    form.require_audio(NoiseOptions::kName, options().column);
    return nullptr;
  }
};

}  // namespace

OptionTable options_of(NoiseOptions& options) {
  return {
      {options.source, "source", "The dataset of noises. Without one, other rows of the loader's own data"},
      {options.snr_db,
       "snr_db",
       "The range of the ratio of the crop's mean energy to each noise's",
       {-100, 200}},
      {options.probability, "probability", "The chance that a crop gets any", {0, 1}},
      {options.count, "count", "The range of how many it then gets", {1, 64}},
      {options.repeat, "repeat",
       "Repeat a noise that is shorter than the crop. Otherwise it starts at random"},
      {options.column, "column", "The audio column. Default: the first"}};
}

TransformPtr noise(NoiseOptions options) { return std::make_shared<AddedNoise>(std::move(options)); }

}  // namespace shardwave::transforms
