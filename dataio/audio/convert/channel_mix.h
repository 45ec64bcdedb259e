#pragma once

#include <span>
#include <vector>

#include "shardwave/dataio/audio/samples/decoder.h"

namespace shardwave {

/// Turns one number of channels into another, by the rules in docs/audio.md.
class ChannelMix {
 public:
  struct Term {
    int input = 0;
    int output = 0;
    float gain = 0;
  };

  ChannelMix(int inputs, Speakers speakers, int outputs);

  /// Of the outputs.
  Speakers speakers() const { return speakers_; }
  /// In the order of their outputs.
  std::span<const Term> terms() const { return terms_; }

  /// `in` and `out` must not overlap.
  void run(const Planar& in, const Planar& out) const;

 private:
  std::vector<Term> terms_;
  Speakers speakers_ = 0;
};

}  // namespace shardwave
