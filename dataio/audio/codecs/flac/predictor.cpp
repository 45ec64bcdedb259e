#include "shardwave/dataio/audio/codecs/flac/predictor.h"

#include <algorithm>
#include <array>
#include <cstring>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "shardwave/dataio/audio/codecs/flac/predictor.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace shardwave::HWY_NAMESPACE {
namespace {

constexpr std::size_t kLanes = kPredictorLanes;

// The compiler's own vectors, which unlike Highway's have eight lanes on every CPU. Sums may wrap around.
using Lanes = std::uint32_t __attribute__((vector_size(4 * kLanes)));
using SignedLanes = std::int32_t __attribute__((vector_size(4 * kLanes)));
using Block = std::array<Lanes, kLanes>;

HWY_INLINE void transpose(Block& block) {
  Block pairs;
  Block fours;
  for (std::size_t i = 0; i < kLanes; i += 2) {
    pairs[i] = __builtin_shufflevector(block[i], block[i + 1], 0, 8, 1, 9, 4, 12, 5, 13);
    pairs[i + 1] = __builtin_shufflevector(block[i], block[i + 1], 2, 10, 3, 11, 6, 14, 7, 15);
  }
  for (std::size_t i = 0; i < kLanes; i += 2) {
    const std::size_t from = (i & 4U) + ((i & 2U) / 2);
    fours[i] = __builtin_shufflevector(pairs[from], pairs[from + 2], 0, 1, 8, 9, 4, 5, 12, 13);
    fours[i + 1] = __builtin_shufflevector(pairs[from], pairs[from + 2], 2, 3, 10, 11, 6, 7, 14, 15);
  }
  for (std::size_t i = 0; i < kLanes / 2; ++i) {
    block[i] = __builtin_shufflevector(fours[i], fours[i + 4], 0, 1, 2, 3, 8, 9, 10, 11);
    block[i + 4] = __builtin_shufflevector(fours[i], fours[i + 4], 4, 5, 6, 7, 12, 13, 14, 15);
  }
}

/// The predictors of all lanes. Where one sum of 32 bits is too few, the samples are split into their high
/// and low bits, with a sum for each.
template <std::size_t kOrder, bool kSplits>
class Predictors {
 public:
  explicit Predictors(std::span<const FlacSubframe> subframes) {
    for (std::size_t lane = 0; lane < kLanes; ++lane) {
      const FlacSubframe& subframe = subframes[lane % subframes.size()];
      for (std::size_t i = 0; i < kOrder; ++i)
        weights_[i][lane] = static_cast<std::uint32_t>(subframe.weights[i]);
      const unsigned first = kSplits ? std::min(subframe.shift, kLowBits) : subframe.shift;
      low_shift_[lane] = first;
      last_shift_[lane] = subframe.shift - first;
    }
  }

  /// Takes the next frames of all lanes, which are samples already unless `kPredicts`.
  template <bool kPredicts>
  HWY_INLINE void advance(Block& block) {
#pragma GCC unroll 8
    for (std::size_t i = 0; i < kLanes; ++i) {
      if constexpr (kPredicts) add_prediction(i, block[i]);
      low_[kOrder + i] = kSplits ? block[i] & ((1U << kLowBits) - 1) : block[i];
      if constexpr (kSplits) high_[kOrder + i] = Lanes(SignedLanes(block[i]) >> kLowBits);
    }
#pragma GCC unroll 32
    for (std::size_t i = 0; i < kOrder; ++i) {
      low_[i] = low_[i + kLanes];
      if constexpr (kSplits) high_[i] = high_[i + kLanes];
    }
  }

 private:
  static constexpr unsigned kLowBits = 12;

  HWY_INLINE void add_prediction(std::size_t frame, Lanes& residual) const {
    Lanes low{};
    Lanes high{};
    for (std::size_t i = 0; i < kOrder; ++i) {
      low += weights_[kOrder - 1 - i] * low_[frame + i];
      if constexpr (kSplits) high += weights_[kOrder - 1 - i] * high_[frame + i];
    }
    auto prediction = Lanes(SignedLanes(low) >> low_shift_);
    if constexpr (kSplits)
      prediction = Lanes(SignedLanes(prediction + (high << (kLowBits - low_shift_))) >> last_shift_);
    residual += prediction;
  }

  std::array<Lanes, kOrder> weights_{};
  Lanes low_shift_{};
  Lanes last_shift_{};
  /// The oldest first.
  std::array<Lanes, kOrder + kLanes> low_{};
  std::array<Lanes, kOrder + kLanes> high_{};
};

void restore_first(const FlacSubframe& subframe, std::size_t frames) {
  const std::span<std::int32_t> samples = subframe.samples;
  for (std::size_t frame = subframe.order; frame < std::min(frames, samples.size()); ++frame) {
    std::int64_t sum = 0;
    for (std::size_t i = 0; i < subframe.order; ++i)
      sum += std::int64_t{subframe.weights[i]} * samples[frame - 1 - i];
    samples[frame] = static_cast<std::int32_t>(samples[frame] + (sum >> subframe.shift));
  }
}

template <std::size_t kOrder, bool kSplits>
void restore_in_lanes(std::span<const FlacSubframe> subframes, std::size_t frames) {
  constexpr std::size_t kFirstFrames = predictor_room(kOrder);
  for (const FlacSubframe& subframe : subframes) restore_first(subframe, kFirstFrames);
  if (frames <= kFirstFrames) return;
  // Spare lanes repeat the work of others.
  std::array<std::int32_t*, kLanes> rows{};
  for (std::size_t lane = 0; lane < kLanes; ++lane)
    rows[lane] = subframes[lane % subframes.size()].samples.data();
  Predictors<kOrder, kSplits> predictors(subframes);
  const auto load = [&](std::size_t first, Block& block) HWY_ATTR {
    for (std::size_t lane = 0; lane < kLanes; ++lane) {
      Lanes values;
      std::memcpy(&values, rows[lane] + first, sizeof values);
      block[lane] = values;
    }
    transpose(block);
  };
  for (std::size_t first = 0; first < kFirstFrames; first += kLanes) {
    Block block;
    load(first, block);
    predictors.template advance<false>(block);
  }
  for (std::size_t first = kFirstFrames; first < frames; first += kLanes) {
    Block block;
    load(first, block);
    predictors.template advance<true>(block);
    transpose(block);
    for (std::size_t lane = 0; lane < kLanes; ++lane) {
      const Lanes values = block[lane];
      std::memcpy(rows[lane] + first, &values, sizeof values);
    }
  }
}

void restore(std::span<const FlacSubframe> subframes) {
  std::size_t order = 0;
  std::size_t frames = 0;
  bool splits = false;
  for (const FlacSubframe& subframe : subframes) {
    order = std::max(order, subframe.order);
    frames = std::max(frames, subframe.samples.size());
    splits = splits || (subframe.total_weight() << subframe.bits) >> 32 != 0;
  }
  if (order == 0) return;
  for (const FlacSubframe& subframe : subframes)
    std::fill_n(subframe.samples.data() + subframe.samples.size(),
                predictor_room(frames) - subframe.samples.size(), 0);
  // The highest orders of encoders' usual settings, of their best, and of the format.
  if (order <= 8) {
    (splits ? restore_in_lanes<8, true> : restore_in_lanes<8, false>)(subframes, frames);
  } else if (order <= 12) {
    (splits ? restore_in_lanes<12, true> : restore_in_lanes<12, false>)(subframes, frames);
  } else {
    restore_in_lanes<FlacSubframe::kMaxOrder, true>(subframes, frames);
  }
}

bool is_in_range(const FlacSubframe& subframe) {
  const std::uint32_t half = 1U << (subframe.bits - 1);
  std::uint32_t all = 0;
#pragma GCC unroll 4
  for (const std::int32_t sample : subframe.samples) all |= static_cast<std::uint32_t>(sample) + half;
  return all >> subframe.bits == 0;
}

template <int kCode>
bool stereo_to_floats(std::span<const FlacSubframe> channels, unsigned bits, const Planar& out) {
  const std::int32_t half = 1 << (bits - 1);
  const float scale = 1 / static_cast<float>(half);
  std::int32_t all = 0;
  const std::span<const std::int32_t> firsts = channels[0].samples;
  const std::int32_t* const seconds = channels[1].samples.data();
  const unsigned first_shift = channels[0].wasted_bits;
  const unsigned second_shift = channels[1].wasted_bits;
  float* __restrict const lefts = out.data;
  float* __restrict const rights = out.data + out.stride;
  for (std::size_t i = 0; i < firsts.size(); ++i) {
    const std::int32_t first = firsts[i] << first_shift;
    const std::int32_t second = seconds[i] << second_shift;
    std::int32_t left = first;
    if constexpr (kCode == kSideAndRight) left += second;
    if constexpr (kCode == kMidAndSide) left += (second + 1) >> 1;
    const std::int32_t right = kCode == kSideAndRight ? second : left - second;
    all |= (left + half) | (right + half);
    lefts[i] = static_cast<float>(left) * scale;
    rights[i] = static_cast<float>(right) * scale;
  }
  return all >> bits == 0;
}

bool to_floats(std::span<const FlacSubframe> channels, int channel_code, unsigned bits, const Planar& out) {
  if (!std::ranges::all_of(channels, is_in_range)) return false;
  if (channel_code == kLeftAndSide) return stereo_to_floats<kLeftAndSide>(channels, bits, out);
  if (channel_code == kSideAndRight) return stereo_to_floats<kSideAndRight>(channels, bits, out);
  if (channel_code == kMidAndSide) return stereo_to_floats<kMidAndSide>(channels, bits, out);
  const float scale = 1 / static_cast<float>(1U << (bits - 1));
  for (int c = 0; const FlacSubframe& channel : channels) {
    const float own_scale = scale * static_cast<float>(1U << channel.wasted_bits);
    float* next = out.channel(c++).data();
    for (const std::int32_t sample : channel.samples) *next++ = static_cast<float>(sample) * own_scale;
  }
  return true;
}

}  // namespace
}  // namespace shardwave::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace shardwave {

HWY_EXPORT(restore);
HWY_EXPORT(to_floats);

void restore_samples(std::span<const FlacSubframe> subframes) { HWY_DYNAMIC_DISPATCH(restore)(subframes); }

bool flac_to_floats(std::span<const FlacSubframe> channels, int channel_code, unsigned bits,
                    const Planar& out) {
  return HWY_DYNAMIC_DISPATCH(to_floats)(channels, channel_code, bits, out);
}

}  // namespace shardwave
#endif
