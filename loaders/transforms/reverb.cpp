#include "shardwave/loaders/transforms/reverb.h"

#include <algorithm>

#include "shardwave/dataio/audio/spectra/convolution.h"
#include "shardwave/dataio/audio/spectra/sums.h"
#include "shardwave/dataio/core/error.h"

namespace shardwave::transforms {
namespace {

void reverberate(std::span<float> samples, std::span<const float> response) {
  const double dry_energy = energy_of(samples);
  if (dry_energy == 0 || energy_of(response) == 0) return;
  convolve(samples, response, std::ranges::find(response, largest_of(response)) - response.begin());
  const double wet_energy = energy_of(samples);
  if (wet_energy < 1e-30) return;
  const auto gain = static_cast<float>(std::sqrt(dry_energy / wet_energy));
  for (float& sample : samples) sample *= gain;
}

class Reverberation : public BuiltIn<ReverbOptions> {
 public:
  using BuiltIn::BuiltIn;

  std::vector<Partner> plan(RandomKey key) const override {
    if (!happens(options().probability, key)) return {};
    return {{.key = key, .opening_s = options().max_seconds}};
  }

  void apply(Example& example, std::span<const Planar> partners, RandomKey /*key*/) const override {
    const Planar& own = example.samples_of(options().column);
    for (const Planar& response : partners) {
      for (int c = 0; c < own.channels; ++c)
        reverberate(own.channel(c), response.channel(response.channels >= own.channels ? c : 0));
    }
  }

  bool is_random() const override { return true; }
  const SourceSpec* partner_source() const override { return &options().source.spec; }

  TransformPtr fit(ExampleForm& form) const override {
    form.require_audio(ReverbOptions::kName, options().column);
    return nullptr;
  }
};

}  // namespace

OptionTable options_of(ReverbOptions& options) {
  return {{options.source, "source", "The dataset of impulse responses"},
          {options.probability, "probability", "The chance that a crop gets one", {0, 1}},
          {options.max_seconds, "max_seconds", "Use only so much of each, from its start", {0.001, 60}},
          {options.column, "column", "The audio column. Default: the first"}};
}

TransformPtr reverb(ReverbOptions options) {
  if (options.source.if_set() == nullptr)
    throw UsageError({}, "reverb has no source", "name a dataset of impulse responses");
  return std::make_shared<Reverberation>(std::move(options));
}

}  // namespace shardwave::transforms
