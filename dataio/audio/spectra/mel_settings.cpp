#include "shardwave/dataio/audio/spectra/mel_settings.h"

#include <fmt/core.h>

#include <bit>
#include <cfloat>

#include "shardwave/dataio/core/error.h"
#include "shardwave/dataio/core/limits.h"
#include "shardwave/dataio/core/text.h"

namespace shardwave {
namespace {

using Window = MelSettings::Window;
using Edges = MelSettings::Edges;
using Scale = MelSettings::Scale;

/// Frames of 25 ms, every 10 ms.
MelSettings speech_frames(int sample_rate) {
  const int window_size = std::max(2, sample_rate / 40);
  return {.sample_rate = sample_rate,
          .fft_size = static_cast<int>(std::bit_ceil(static_cast<unsigned>(window_size))),
          .window_size = window_size,
          .hop = std::max(1, sample_rate / 100),
          .preemphasis = 0.97};
}

MelSettings kaldi_features(int sample_rate) {
  MelSettings settings = speech_frames(sample_rate);
  settings.window = Window::kPovey;
  settings.edges = Edges::kKaldi;
  settings.remove_mean = settings.preemphasis_per_frame = true;
  settings.scale = Scale::kKaldi;
  settings.equal_areas = false;
  settings.low_hz = 20;
  settings.high_hz = -400;
  settings.log_floor = FLT_EPSILON;
  return settings;
}

MelSettings nemo_features(int sample_rate) {
  MelSettings settings = speech_frames(sample_rate);
  settings.window = Window::kSymmetricHann;
  settings.edges = Edges::kZeros;
  settings.drop_last = true;
  settings.log_offset = 0x1p-24;
  settings.log_floor = 0;
  settings.normalize = MelSettings::Normalize::kPerBand;
  return settings;
}

MelSettings preset_with_its_bands(const std::string& name, std::optional<int> sample_rate) {
  if (name == "kaldi") return kaldi_features(sample_rate.value_or(16'000));
  if (name == "nemo") return nemo_features(sample_rate.value_or(16'000));
  if (name == "whisper") {
    return {.sample_rate = sample_rate.value_or(16'000),
            .fft_size = 400,
            .drop_last = true,
            .pad_seconds = 30,
            .log = MelSettings::Log::kDecimal,
            .log_floor = 1e-10,
            .normalize = MelSettings::Normalize::kWhisper};
  }
  if (name == "hifigan") {
    return {.sample_rate = sample_rate.value_or(22'050),
            .fft_size = 1024,
            .window_size = 1024,
            .hop = 256,
            .edges = Edges::kHifigan,
            .power = 1,
            .under_root = 1e-9};
  }
  if (name == "vocos") {
    return {.sample_rate = sample_rate.value_or(24'000),
            .bands = 100,
            .fft_size = 1024,
            .window_size = 1024,
            .hop = 256,
            .power = 1,
            .scale = Scale::kHtk,
            .equal_areas = false};
  }
  throw UsageError({}, fmt::format("mel has no preset '{}'", excerpt(name)),
                   suggest(name, std::vector<std::string>{"kaldi", "whisper", "nemo", "hifigan", "vocos"}));
}

}  // namespace

OptionTable options_of(MelSettings& settings) {
  const Allowed samples{1, 1 << 16};
  // clang-format off
  return {
      {settings.sample_rate, "sample_rate", "The rate of the audio. A loader without one resamples to it", {1, kMaxSampleRateHz}},
      {settings.bands, "bands", "The number of bands", {1, 4096}},
      {settings.fft_size, "fft_size", "The size of the FFT, an even number", samples},
      {settings.window_size, "window_size", "The samples in a frame", {2, samples.most}},
      {settings.hop, "hop", "The samples from one frame to the next", samples},
      {settings.window, "window", "The window", {.choices = {"hann", "symmetric_hann", "povey", "hamming"}}},
      {settings.edges, "edges", "How frames meet the ends. `reflect` and `zeros` centre them, and `snip` pads nothing",
       {.choices = {"reflect", "zeros", "hifigan", "kaldi", "snip"}}},
      {settings.drop_last, "drop_last", "Leave out the last frame"},
      {settings.pad_seconds, "pad_seconds", "Pad the audio to this length first, unless it is 0", {0, 3600}},
      {settings.remove_mean, "remove_mean", "Subtract each frame's mean"},
      {settings.preemphasis, "preemphasis", "Subtract so much of each sample from the next", {0, 1}},
      {settings.preemphasis_per_frame, "preemphasis_per_frame", "Do that within each frame, and not over the signal"},
      {settings.power, "power", "1 for magnitudes, or 2 for powers", {1, 2}},
      {settings.under_root, "under_root", "What is added to a power before its root is taken", {0, 1}},
      {settings.scale, "scale", "The mel scale. Kaldi's triangles are straight in mels", {.choices = {"slaney", "htk", "kaldi"}}},
      {settings.equal_areas, "equal_areas", "Give all triangles one area, as Slaney does, and not one height"},
      {settings.low_hz, "low_hz", "The lower edge of the first band", {.least = 0}},
      {settings.high_hz, "high_hz", "The upper edge of the last band. From 0 down, it counts from half the rate"},
      {settings.log, "log", "The logarithm", {.choices = {"ln", "log10", "none"}}},
      {settings.log_offset, "log_offset", "What is added before it", {0, 1e6}},
      {settings.log_floor, "log_floor", "The least value that it is taken of", {0, 1e6}},
      {settings.normalize, "normalize", "Scale as Whisper does, standardise each band, or subtract each band's mean",
       {.choices = {"none", "whisper", "per_band", "mean"}}},
  };
  // clang-format on
}

MelSettings mel_preset(const std::string& name, std::optional<int> sample_rate, std::optional<int> bands) {
  MelSettings settings = preset_with_its_bands(name, sample_rate);
  settings.bands = bands.value_or(settings.bands);
  // The published vocoders with more bands use the whole range.
  if (name == "hifigan" && settings.bands == 80)
    settings.high_hz = std::min(8000.0, settings.sample_rate / 2.0);
  return settings;
}

void check(MelSettings settings) {
  for (const Option& row : options_of(settings)) row.check();
  const auto require = [](bool holds, const std::string& finding, const char* remedy) {
    if (!holds) throw UsageError({}, "in mel, " + finding, remedy);
  };
  require(settings.fft_size % 2 == 0, fmt::format("fft_size cannot be {}", settings.fft_size),
          "give an even number");
  require(settings.window_size <= settings.fft_size,
          fmt::format("a window_size of {} does not fit an fft_size of {}", settings.window_size,
                      settings.fft_size),
          "set both");
  require(
      settings.hop <= settings.window_size,
      fmt::format("a hop of {} skips samples with a window_size of {}", settings.hop, settings.window_size),
      "set both");
  require(settings.low_hz < settings.top_hz() && settings.top_hz() <= settings.sample_rate / 2.0,
          fmt::format("bands from {} to {} Hz do not fit a rate of {}", settings.low_hz, settings.top_hz(),
                      settings.sample_rate),
          "set low_hz and high_hz within half the rate");
  require(
      settings.log == MelSettings::Log::kNone || std::max(settings.log_floor, settings.log_offset) >= FLT_MIN,
      "silence would have no logarithm", "raise log_floor or log_offset");
  // The time for a factor grows with its square.
  int rest = settings.fft_size;
  for (int factor = 2; factor < 64; ++factor) {
    while (rest % factor == 0) rest /= factor;
  }
  require(rest == 1, fmt::format("an fft_size of {} has a prime factor above 61", settings.fft_size),
          "take a larger one, such as a power of two");
}

}  // namespace shardwave
