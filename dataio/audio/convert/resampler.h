#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "shardwave/dataio/audio/samples/planar.h"

namespace shardwave {

enum class ResamplerKind : std::uint8_t {
  kAuto,  ///< The polyphase filter where its table is small, as for all common rates; else libsamplerate.
  kLibsamplerate,  ///< Its best sinc converter.
};

/// In the order of the enumerators.
inline std::vector<std::string> resampler_names() { return {"auto", "libsamplerate"}; }

struct FrameRange {
  std::int64_t first = 0;
  std::int64_t count = 0;
};

/// Output frame n lies at the time n / to_hz, and a clip keeps every frame that lies before its end.
std::int64_t resampled_frames(std::int64_t frames, int from_hz, int to_hz);

/// Makes any range of a resampled clip on its own. It keeps no state, so it is thread-safe.
class Resampler {
 public:
  virtual ~Resampler() = default;

  /// The input that `output` depends on. It may reach beyond the clip at either end.
  virtual FrameRange input_for(FrameRange output) const = 0;

  /// Fills `out` from the output frame `first` on. `in` holds input_for() of that, with zeros outside the
  /// clip.
  virtual void run(const Planar& in, std::int64_t first, const Planar& out) const = 0;
};

/// Filters are designed once and shared. Throws DataError if the rates are more than 256 times apart.
std::shared_ptr<const Resampler> resampler_for(int from_hz, int to_hz, ResamplerKind kind);

}  // namespace shardwave
