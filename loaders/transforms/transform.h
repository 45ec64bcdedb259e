#pragma once

#include <map>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "shardwave/dataio/audio/samples/decoder.h"
#include "shardwave/dataio/core/array.h"
#include "shardwave/dataio/core/json_fwd.h"
#include "shardwave/dataio/core/random.h"

namespace shardwave {

/// The columns of one crop, without padding. A transform changes their values in place.
struct Example {
  struct Audio {
    std::string_view name;
    Planar samples;
  };

  /// The first is the one by which levels are judged.
  std::vector<Audio> audio;
  int sample_rate_hz = 0;
  /// With their stored types and axes.
  std::map<std::string, Array, std::less<>> arrays;
};

/// A further row that a slot needs: any that passes the filters, cropped as the slot's own is.
struct Partner {
  /// Decides the row and its crop.
  RandomKey key;
  /// Among the loader's sources. Unset: that of the slot's row.
  std::optional<std::size_t> source;
};

/// Changes each example on the loader's threads. It is immutable, and its results depend on its arguments
/// alone, which keeps batches the same on any number of ranks. docs/transforms.md has an example.
class Transform {
 public:
  virtual ~Transform() = default;

  /// Called before anything is read, and more than once.
  virtual std::vector<Partner> plan(RandomKey /*key*/) const { return {}; }
  /// `partners` are those of plan(key). A DataError makes the slot's row bad.
  virtual void apply(const Example& example, std::span<const Example> partners, RandomKey key) const = 0;

  /// Random ones are for training only.
  virtual bool is_random() const = 0;
  /// Its name and all its settings. States record this.
  virtual Json json() const = 0;

  /// If so, a loader without audio is refused.
  virtual bool needs_audio() const { return true; }
  /// Throws UsageError if audio of this format, with the frames of the longest crop, does not suit it.
  virtual void check(const AudioFormat& /*crops*/) const {}
};

}  // namespace shardwave
