#include "shardwave/dataio/audio/samples/pcm16_kernel.h"

#include <algorithm>
#include <bit>
#include <cstring>

// Plain loops, which the compiler vectorises for each of Highway's instruction sets.
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "shardwave/dataio/audio/samples/pcm16_kernel.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace shardwave::HWY_NAMESPACE {
namespace {

constexpr std::uint32_t kSignBit = 0x8000'0000;
constexpr auto kOneBits = std::bit_cast<std::uint32_t>(1.0F);

HWY_INLINE float sample_at(const std::byte* bytes) {
  std::int16_t value = 0;
  std::memcpy(&value, bytes, sizeof value);
  return static_cast<float>(value) * 0x1p-15F;
}

void decode(const std::byte* __restrict in, const Planar& out, float scale) {
  const std::int64_t frames = out.frames;
  const std::int64_t channels = out.channels;
  float* __restrict const left = out.data;
  if (channels == 1) {
    for (std::int64_t i = 0; i < frames; ++i) left[i] = sample_at(in + (2 * i)) * scale;
  } else if (channels == 2) {
    // A frame is one word, which shifts take apart with no shuffle.
    float* __restrict const right = out.data + out.stride;
    for (std::int64_t i = 0; i < frames; ++i) {
      std::int32_t frame = 0;
      std::memcpy(&frame, in + (4 * i), sizeof frame);
      left[i] = static_cast<float>(frame << 16) * 0x1p-31F * scale;
      right[i] = static_cast<float>(frame >> 16) * 0x1p-15F * scale;
    }
  } else {
    for (std::int64_t c = 0; c < channels; ++c) {
      for (std::int64_t i = 0; i < frames; ++i)
        left[(c * out.stride) + i] = sample_at(in + (2 * ((i * channels) + c))) * scale;
    }
  }
}

/// Works on the bits and has no condition, or it would not be vectorised.
HWY_INLINE std::uint32_t rounded(float sample, std::uint32_t& clipped) {
  const auto bits = std::bit_cast<std::uint32_t>(sample);
  const std::uint32_t magnitude = bits & ~kSignBit;
  clipped += (kOneBits - magnitude) >> 31U;
  const auto limited = std::bit_cast<float>(std::min(magnitude, kOneBits) | (bits & kSignBit));
  // Adding 1.5 * 2^23 leaves the nearest integer in the low bits.
  constexpr float kShift = 0x1.8p23F;
  return std::min(std::bit_cast<std::uint32_t>((limited * 0x1p15F) + kShift),
                  std::bit_cast<std::uint32_t>(kShift + 32767)) &
         0xFFFFU;
}

template <int kChannels>
std::uint32_t encode_some(const Planar& in, std::byte* __restrict out) {
  const std::int64_t frames = in.frames;
  const std::int64_t channels = kChannels > 0 ? kChannels : in.channels;
  std::uint32_t clipped = 0;
  if constexpr (kChannels == 2) {
    const float* const left = in.data;
    const float* const right = in.data + in.stride;
    for (std::int64_t i = 0; i < frames; ++i) {
      const std::uint32_t low = rounded(left[i], clipped);
      const std::uint32_t frame = low | rounded(right[i], clipped) << 16U;
      std::memcpy(out + (4 * i), &frame, sizeof frame);
    }
  } else {
    for (std::int64_t c = 0; c < channels; ++c) {
      const float* const samples = in.data + (c * in.stride);
      for (std::int64_t i = 0; i < frames; ++i) {
        const auto value = static_cast<std::uint16_t>(rounded(samples[i], clipped));
        std::memcpy(out + (2 * ((i * channels) + c)), &value, sizeof value);
      }
    }
  }
  return clipped;
}

std::uint64_t encode(const Planar& in, std::byte* out) {
  constexpr std::int64_t kAtOnce = 4096;
  auto* encode_part = encode_some<0>;
  if (in.channels <= 2) encode_part = in.channels == 2 ? encode_some<2> : encode_some<1>;
  std::uint64_t clipped = 0;
  for (std::int64_t first = 0; first < in.frames; first += kAtOnce)
    clipped +=
        encode_part(in.slice(first, std::min(kAtOnce, in.frames - first)), out + (2 * first * in.channels));
  return clipped;
}

}  // namespace
}  // namespace shardwave::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace shardwave {

HWY_EXPORT(decode);
HWY_EXPORT(encode);

void from_pcm16(const std::byte* in, const Planar& out, float scale) {
  HWY_DYNAMIC_DISPATCH(decode)(in, out, scale);
}

std::uint64_t to_pcm16(const Planar& in, std::byte* out) { return HWY_DYNAMIC_DISPATCH(encode)(in, out); }

}  // namespace shardwave
#endif
