#include "shardwave/loaders/transforms/remix.h"

#include <fmt/format.h>

#include <algorithm>
#include <functional>

#include "shardwave/dataio/core/error.h"
#include "shardwave/dataio/core/text.h"

namespace shardwave::transforms {
namespace {

void add_samples(const Planar& from, const Planar& to) {
  for (int c = 0; c < to.channels; ++c) {
    const std::span<float> sums = to.channel(c).first(std::min(to.frames, from.frames));
    std::ranges::transform(sums, from.channel(c), sums.begin(), std::plus());
  }
}

class Remixing : public BuiltIn<RemixOptions> {
 public:
  using BuiltIn::BuiltIn;

  std::vector<Partner> plan(RandomKey key) const override {
    std::vector<Partner> partners;
    for (std::size_t i = 1; i < options().stems.size() && happens(options().probability, key); ++i)
      partners.push_back({.key = key.with(i), .column = options().stems[i]});
    return partners;
  }

  void apply(Example& example, std::span<const Planar> partners, RandomKey key) const override {
    const std::vector<std::string>& stems = options().stems;
    for (std::size_t i = 0; i < stems.size() && !partners.empty(); ++i) {
      const Planar& stem = example.samples_of(stems[i]);
      if (i > 0) {
        stem.clear();
        add_samples(partners[i - 1], stem);
      }
      vary(stem, key.with("stem").with(i));
    }
    const Example::Audio* stored = example.find_audio(options().mixture);
    if (stored != nullptr && partners.empty()) return;
    const Planar mixture = stored != nullptr
                               ? stored->samples
                               : example.add_audio(options().mixture, example.samples_of(stems[0]));
    mixture.clear();
    for (const std::string& stem : stems) add_samples(example.samples_of(stem), mixture);
  }

  bool is_random() const override { return options().probability > 0; }

  /// The mixture may still have to be made.
  TransformPtr without_draws() const override {
    RemixOptions plain = options();
    plain.probability = 0;
    return remix(plain);
  }

  TransformPtr fit(ExampleForm& form) const override {
    RemixOptions fitted = options();
    if (fitted.stems.empty()) {
      fitted.stems = form.stored_audio;
      std::erase(fitted.stems, fitted.mixture);
    }
    check_stems(fitted, form);
    if (!form.has_audio(fitted.mixture)) {
      form.require_unused(RemixOptions::kName, fitted.mixture);
      form.audio.push_back(fitted.mixture);
    }
    return remix(fitted);
  }

 private:
  void check_stems(const RemixOptions& fitted, const ExampleForm& form) const {
    for (const std::string& stem : fitted.stems) {
      if (std::ranges::count(form.stored_audio, stem) == 0)
        throw UsageError(
            {}, fmt::format("remix names '{}', which is no stored audio column in use", excerpt(stem)),
            suggest(stem, form.stored_audio));
      if (stem == fitted.mixture || std::ranges::count(fitted.stems, stem) > 1)
        throw UsageError({}, fmt::format("remix names '{}' twice", stem),
                         "name each stem once, and the mixture apart");
      const std::string lower = lower_case(stem);
      if (options().stems.empty() &&
          (lower == "mix" || lower.starts_with("mix_") || lower.ends_with("mixture")))
        throw UsageError({}, fmt::format("remix would take '{}' for a stem", stem),
                         "name it as the mixture, or name the stems");
    }
    if (fitted.stems.size() >= 2) return;
    throw UsageError(
        {}, fmt::format("remix needs two stems at least, but has [{}]", fmt::join(fitted.stems, ", ")),
        fmt::format("for folders with a file for each stem, set {}", option("row_per", "folder")));
  }

  void vary(const Planar& stem, RandomKey key) const {
    const bool flips = options().flip_signs && happens(0.5, key.with("sign"));
    const auto factor = static_cast<float>((flips ? -1 : 1) * uniform_in(options().scale, key.with("scale")));
    for (int c = 0; c < stem.channels; ++c) {
      for (float& sample : stem.channel(c)) sample *= factor;
    }
    if (options().swap_channels && stem.channels == 2 && happens(0.5, key.with("swap")))
      std::ranges::swap_ranges(stem.channel(0), stem.channel(1));
  }
};

}  // namespace

OptionTable options_of(RemixOptions& options) {
  return {{options.stems, "stems", "The stems' columns. Default: all audio but the mixture"},
          {options.mixture, "mixture", "The column for their sum. It is added if the data lacks it"},
          {options.probability, "probability", "The chance that a crop is remixed", {0, 1}},
          {options.scale, "scale", "The range of the factor for each stem", {0, 100}},
          {options.flip_signs, "flip_signs", "Negate half of the stems"},
          {options.swap_channels, "swap_channels",
           "Exchange left and right in half of the stems, if they are stereo"}};
}

TransformPtr remix(RemixOptions options) { return std::make_shared<Remixing>(std::move(options)); }

}  // namespace shardwave::transforms
