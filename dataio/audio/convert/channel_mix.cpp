#include "shardwave/dataio/audio/convert/channel_mix.h"

#include <algorithm>
#include <bit>
#include <numbers>

#include "shardwave/dataio/audio/samples/speakers.h"

namespace shardwave {
namespace {

constexpr Speakers kStereo = bit_of(Speaker::kFrontLeft) | bit_of(Speaker::kFrontRight);

/// How much of `from` goes to `to`, which is one of `layout`. What the layout lacks moves to its neighbours.
float share_of(Speaker from, Speaker to, Speakers layout) {
  using enum Speaker;
  constexpr float kHalfPower = std::numbers::sqrt2_v<float> / 2;
  const auto has = [&](Speaker speaker) { return (layout & bit_of(speaker)) != 0; };
  const auto by = [&](Speaker neighbour) { return share_of(neighbour, to, layout); };
  if (has(from)) return from == to ? 1 : 0;
  switch (from) {
    case kCentre:
      return kHalfPower * (by(kFrontLeft) + by(kFrontRight));
    case kBackCentre:
      return kHalfPower * (by(kBackLeft) + by(kBackRight));
    case kBackLeft:
      return has(kSideLeft) ? by(kSideLeft) : kHalfPower * by(kFrontLeft);
    case kBackRight:
      return has(kSideRight) ? by(kSideRight) : kHalfPower * by(kFrontRight);
    case kSideLeft:
    case kTopBackLeft:
      return by(kBackLeft);
    case kSideRight:
    case kTopBackRight:
      return by(kBackRight);
    case kLeftOfCentre:
    case kTopFrontLeft:
      return by(kFrontLeft);
    case kRightOfCentre:
    case kTopFrontRight:
      return by(kFrontRight);
    case kTopCentre:
    case kTopFrontCentre:
      return by(kCentre);
    case kTopBackCentre:
      return by(kBackCentre);
    default:
      return 0;
  }
}

Speaker speaker_at(int channel, Speakers layout) {
  for (; channel > 0; --channel) layout &= layout - 1;
  return static_cast<Speaker>(std::countr_zero(layout));
}

float weight_by_layout(Speaker from, int output, int outputs) {
  if (outputs == 1)
    return share_of(from, Speaker::kFrontLeft, kStereo) + share_of(from, Speaker::kFrontRight, kStereo);
  const Speakers layout = outputs == 2 ? kStereo : usual_speakers(outputs);
  return share_of(from, speaker_at(output, layout), layout);
}

}  // namespace

ChannelMix::ChannelMix(int inputs, Speakers speakers, int outputs) {
  speakers = speakers_in_mask(speakers, inputs);
  const bool follows_layout = speakers != 0 && (outputs <= 2 || usual_speakers(outputs) != 0);
  if (follows_layout) speakers_ = usual_speakers(outputs);
  const auto weight_of = [&](int input, int output) -> float {
    if (follows_layout) return weight_by_layout(speaker_at(input, speakers), output, outputs);
    return input % outputs == output % inputs ? 1 : 0;
  };
  terms_.reserve(static_cast<std::size_t>(std::max(inputs, outputs)));
  for (int output = 0; output < outputs; ++output) {
    const std::size_t first = terms_.size();
    float total = 0;
    for (int input = 0; input < inputs; ++input) {
      if (const float weight = weight_of(input, output); weight > 0)
        total += terms_.emplace_back(Term{input, output, weight}).gain;
    }
    for (Term& term : std::span(terms_).subspan(first)) term.gain /= total;
  }
}

void ChannelMix::run(const Planar& in, const Planar& out) const {
  auto term = terms_.begin();
  for (int output = 0; output < out.channels; ++output) {
    const std::span<float> mixed = out.channel(output);
    const auto first = term;
    for (; term != terms_.end() && term->output == output; ++term) {
      const float gain = term->gain;
      const std::span<const float> samples = in.channel(term->input);
      if (term == first) {
        for (std::size_t i = 0; i < mixed.size(); ++i) mixed[i] = gain * samples[i];
      } else {
        for (std::size_t i = 0; i < mixed.size(); ++i) mixed[i] += gain * samples[i];
      }
    }
    if (term == first) std::ranges::fill(mixed, 0.0F);
  }
}

}  // namespace shardwave
