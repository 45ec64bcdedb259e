#include "shardwave/dataio/audio/channel_mix.h"

#include <array>
#include <numbers>
#include <string_view>

namespace shardwave {
namespace {

/// The usual WAV and FLAC layouts of 3 to 8 channels. L, R: front. l, r: surround. C: centre. c: rear centre.
/// -: low-frequency effects.
constexpr std::array<std::string_view, 6> kLayouts{"LRC", "LRlr", "LRClr", "LRC-lr", "LRC-clr", "LRC-lrlr"};

float stereo_weight(char speaker, int side) {
  constexpr float kHalfPower = std::numbers::sqrt2_v<float> / 2;
  if (speaker == "LR"[side]) return 1;
  if (speaker == "lr"[side] || speaker == 'C') return kHalfPower;
  return speaker == 'c' ? 0.5F : 0;
}

float weight(int input, int inputs, int output, int outputs) {
  if (outputs == 2 && inputs >= 3 && inputs <= 8) {
    return stereo_weight(kLayouts.at(static_cast<std::size_t>(inputs - 3))[static_cast<std::size_t>(input)],
                         output);
  }
  return input % outputs == output % inputs ? 1 : 0;
}

}  // namespace

void mix_channels(const Planar& in, const Planar& out) {
  out.clear();
  for (int output = 0; output < out.channels; ++output) {
    float total = 0;
    for (int input = 0; input < in.channels; ++input)
      total += weight(input, in.channels, output, out.channels);
    const std::span<float> mixed = out.channel(output);
    for (int input = 0; input < in.channels; ++input) {
      const float gain = weight(input, in.channels, output, out.channels) / total;
      if (gain == 0) continue;
      const std::span<const float> samples = in.channel(input);
      for (std::size_t i = 0; i < mixed.size(); ++i) mixed[i] += gain * samples[i];
    }
  }
}

}  // namespace shardwave
