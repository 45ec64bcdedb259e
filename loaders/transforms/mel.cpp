#include "shardwave/loaders/transforms/mel.h"

#include <fmt/core.h>

#include <algorithm>
#include <functional>

#include "shardwave/dataio/audio/spectra/log_mel.h"
#include "shardwave/dataio/core/error.h"
#include "shardwave/dataio/table/fields.h"

namespace shardwave::transforms {
namespace {

std::vector<float> mean_of_channels(const Planar& samples) {
  std::vector<float> mean(static_cast<std::size_t>(samples.frames));
  for (int c = 0; c < samples.channels; ++c)
    std::ranges::transform(mean, samples.channel(c), mean.begin(), std::plus());
  for (float& sample : mean) sample /= static_cast<float>(samples.channels);
  return mean;
}

/// What librosa, torchaudio, transformers and Lhotse call the settings.
void refuse_other_names(const Json& given) {
  constexpr auto kNames =
      std::to_array<std::pair<const char*, const char*>>({{"n_mels", "bands"},
                                                          {"num_mel_bins", "bands"},
                                                          {"num_filters", "bands"},
                                                          {"feature_size", "bands"},
                                                          {"n_fft", "fft_size"},
                                                          {"hop_length", "hop"},
                                                          {"win_length", "window_size"},
                                                          {"f_min", "low_hz"},
                                                          {"fmin", "low_hz"},
                                                          {"f_max", "high_hz"},
                                                          {"fmax", "high_hz"},
                                                          {"sr", "sample_rate"},
                                                          {"sampling_rate", "sample_rate"}});
  for (const auto& [theirs, ours] : kNames) {
    if (given.contains(theirs))
      throw UsageError({}, fmt::format("mel has no setting '{}'", theirs), fmt::format("call it '{}'", ours));
  }
}

class MelFeatures : public BuiltIn<MelOptions> {
 public:
  using BuiltIn::BuiltIn;

  void apply(Example& example, std::span<const Planar> /*partners*/, RandomKey /*key*/) const override {
    const Planar& samples = example.samples_of(options().column);
    if (is_too_long(samples.frames)) {
      throw DataError(
          {},
          fmt::format("lasts {:g} s, and mel pads to {:g}",
                      static_cast<double>(samples.frames) / example.sample_rate_hz,
                      options().settings.pad_seconds),
          fmt::format(
              "leave such rows out with {} (times the slowest of any {}), or give mel a pad_seconds of 0",
              option("max_seconds", fmt::format("{:g}", options().settings.pad_seconds)), option("speeds")));
    }
    const std::int64_t room = log_mel_.padded_samples() > 0 ? 0 : samples.stride;
    example.arrays.insert_or_assign(
        options().to, Example::Values{.array = samples.channels == 1 ? log_mel_(samples.channel(0))
                                                                     : log_mel_(mean_of_channels(samples)),
                                      .time_axis = 1,
                                      .length = log_mel_.valid_frames_for(samples.frames),
                                      .room = log_mel_.frames_for(room)});
  }

  bool is_random() const override { return false; }
  std::optional<int> sample_rate() const override { return options().settings.sample_rate; }

  TransformPtr fit(ExampleForm& form) const override {
    form.require_audio(MelOptions::kName, options().column);
    form.require_unused(MelOptions::kName, options().to);
    form.arrays.push_back(options().to);
    return nullptr;
  }

  void check(const AudioFormat& crops) const override {
    if (crops.sample_rate_hz == options().settings.sample_rate) return;
    throw UsageError({},
                     fmt::format("mel is for audio at {} Hz, but the loader's has {}",
                                 options().settings.sample_rate, crops.sample_rate_hz),
                     fmt::format("leave out the loader's {}, or give mel the same", option("sample_rate")));
  }

 private:
  /// Cutting it off, as Whisper's own code does, would leave its transcript with words that are not there.
  bool is_too_long(std::int64_t frames) const {
    return log_mel_.padded_samples() > 0 && frames > log_mel_.padded_samples();
  }

  LogMel log_mel_{options().settings};
};

}  // namespace

OptionTable options_of(MelOptions& options) {
  return OptionTable{{options.column, "column", "The audio column. Default: the first"},
                     {options.to, "to", "The name of the features"}} +
         options_of(options.settings);
}

MelOptions mel_options_from(Json given) {
  const Json preset = given.value("preset", Json());
  given.erase("preset");
  refuse_other_names(given);
  const MelSettings checked = options_from<MelOptions>(given).settings;
  const auto if_given = [&](const char* id, int value) {
    return given.value(id, Json()).is_null() ? std::nullopt : std::optional(value);
  };
  return options_from<MelOptions>(
      given, {mel_preset(preset.is_null() ? "kaldi" : plain_text(preset),
                         if_given("sample_rate", checked.sample_rate), if_given("bands", checked.bands))});
}

TransformPtr mel(MelOptions options) { return std::make_shared<MelFeatures>(std::move(options)); }

}  // namespace shardwave::transforms
