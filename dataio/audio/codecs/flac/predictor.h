#pragma once

#include <cstdint>
#include <span>

#include "shardwave/dataio/audio/codecs/flac/subframe.h"
#include "shardwave/dataio/audio/samples/planar.h"

// Each sample is predicted from those just before it, so a vector cannot run along a subframe. Its lanes take
// different subframes instead.
namespace shardwave {

inline constexpr std::size_t kPredictorLanes = 8;
/// With this, a prediction from samples of 25 bits can be made of two sums of 32 bits.
inline constexpr std::int64_t kMaxTotalWeight = 1 << 18;

/// The values for which each subframe must have room, if the longest has so many frames.
constexpr std::size_t predictor_room(std::size_t frames) {
  return (frames + kPredictorLanes - 1) / kPredictorLanes * kPredictorLanes;
}

/// Turns the residuals of up to kPredictorLanes subframes into samples.
void restore_samples(std::span<const FlacSubframe> subframes);

/// Undoes the coding of one packet's channels, and scales samples of `bits` to [-1, 1). False if a sample
/// is out of range. Those after it would depend on the subframe's neighbours in restore_samples().
bool flac_to_floats(std::span<const FlacSubframe> channels, int channel_code, unsigned bits,
                    const Planar& out);

inline constexpr int kLeftAndSide = 8;
inline constexpr int kSideAndRight = 9;
inline constexpr int kMidAndSide = 10;

}  // namespace shardwave
