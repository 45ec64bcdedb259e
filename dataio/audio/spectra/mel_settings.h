#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "shardwave/dataio/options/option.h"

namespace shardwave {

/// All that decides log-mel features. Each has a line of help in its row of options_of().
struct MelSettings {
  enum class Window : std::uint8_t { kHann, kSymmetricHann, kPovey, kHamming };
  enum class Edges : std::uint8_t { kReflect, kZeros, kHifigan, kKaldi, kSnip };
  enum class Scale : std::uint8_t { kSlaney, kHtk, kKaldi };
  enum class Log : std::uint8_t { kNatural, kDecimal, kNone };
  enum class Normalize : std::uint8_t { kNone, kWhisper, kPerBand, kMean };

  int sample_rate = 16'000;
  int bands = 80;
  int fft_size = 512;
  int window_size = 400;
  int hop = 160;
  Window window = Window::kHann;
  Edges edges = Edges::kReflect;
  bool drop_last = false;
  double pad_seconds = 0;
  bool remove_mean = false;
  double preemphasis = 0;
  bool preemphasis_per_frame = false;
  int power = 2;
  double under_root = 0;
  Scale scale = Scale::kSlaney;
  bool equal_areas = true;
  double low_hz = 0;
  double high_hz = 0;
  Log log = Log::kNatural;
  double log_offset = 0;
  double log_floor = 1e-5;
  Normalize normalize = Normalize::kNone;

  double top_hz() const { return high_hz > 0 ? high_hz : (sample_rate / 2.0) + high_hz; }
};

OptionTable options_of(MelSettings& settings);

/// The features of "kaldi", "whisper", "nemo", "hifigan" or "vocos", as that program makes them at the rate
/// and with the bands that are given.
MelSettings mel_preset(const std::string& name, std::optional<int> sample_rate = {},
                       std::optional<int> bands = {});

/// Throws UsageError for settings that make no sense, alone or together.
void check(MelSettings settings);

}  // namespace shardwave
