#pragma once

#include "shardwave/dataio/audio/convert/channel_mix.h"
#include "shardwave/dataio/audio/samples/decoder.h"

namespace shardwave {

/// Refuses a clip whose channels cancel in a mix to mono. The verdict is on the clip and not on the crop,
/// since ordinary music has moments in opposite phase too.
class PhaseCheck {
 public:
  /// Both outlive it.
  PhaseCheck(AudioDecoder& clip, const ChannelMix& mix) : clip_(clip), mix_(mix) {}

  /// Takes samples of the clip with their mix. Only if some of them cancel does it read more of the clip, and
  /// then it may throw DataError.
  void check(const Planar& in, const Planar& mono);

 private:
  bool clip_cancels(double suspect_power) const;

  AudioDecoder& clip_;
  const ChannelMix& mix_;
  bool has_passed_ = false;
};

}  // namespace shardwave
