#pragma once

#include "shardwave/dataio/audio/spectra/mel_settings.h"
#include "shardwave/loaders/transforms/built_in.h"

namespace shardwave::transforms {

struct MelOptions {
  static constexpr const char* kName = "mel";

  MelSettings settings = mel_preset("kaldi");
  std::string column;
  std::string to = "mel";
};

OptionTable options_of(MelOptions& options);
/// A "preset" among `given` decides the settings that are not.
MelOptions mel_options_from(Json given);

/// Adds log-mel features of the mean of the channels, as float32 (bands, frames).
TransformPtr mel(MelOptions options);

}  // namespace shardwave::transforms
