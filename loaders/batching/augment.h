#pragma once

#include "shardwave/dataio/audio/samples/planar.h"
#include "shardwave/dataio/core/random.h"
#include "shardwave/loaders/options/loader_options.h"

namespace shardwave {

/// The root mean square of the loudest 50 ms, in dB.
double loudest_db(const Planar& samples, int rate_hz);

/// What is done to all audio of one crop: normalisation, gain, polarity and the order of channels.
class Augmentation {
 public:
  static bool is_wanted(const LoaderOptions& options);

  /// Levels are measured on `leading`, without its padding. Silence stays as it is.
  Augmentation(const LoaderOptions& options, RandomKey key, const Planar& leading, int rate_hz);

  void apply(const Planar& samples) const;

 private:
  float factor_ = 1;
  bool swaps_ = false;
};

}  // namespace shardwave
