#include "shardwave/dataio/audio/convert/phase_check.h"

#include <fmt/core.h>

#include <algorithm>
#include <cstdint>

#include "shardwave/dataio/core/error.h"

namespace shardwave {
namespace {

constexpr std::int64_t kPhaseBlockFrames = 4096;
/// Of a clip's energy, that must cancel for it to be refused.
constexpr double kLeastShare = 0.4;

/// Mean squares.
struct MixPower {
  /// What the mix would have if its inputs were unrelated.
  double expected = 0;
  double mixed = 0;

  /// For stereo, the mix is then 15 dB below the channels. Half a step of 16 bits counts as silence.
  bool cancels() const { return expected > 0x1p-32 && mixed < expected / 16; }
};

double mean_square(std::span<const float> samples, std::size_t step) {
  float sum = 0;
  for (std::size_t i = 0; i < samples.size(); i += step) sum += samples[i] * samples[i];
  const std::size_t count = (samples.size() + step - 1) / step;
  return sum / static_cast<double>(count);
}

MixPower power_of(const ChannelMix& mix, const Planar& in, const Planar& mono, std::size_t step) {
  MixPower power{.mixed = mean_square(mono.channel(0), step)};
  for (const ChannelMix::Term& term : mix.terms())
    power.expected += term.gain * term.gain * mean_square(in.channel(term.input), step);
  return power;
}

/// Cuts the frames into blocks of nearly one length, so that none is too short to judge.
template <class Visit>
void for_each_phase_block(const Planar& in, const Planar& mono, const Visit& visit) {
  const std::int64_t blocks = std::max<std::int64_t>(1, in.frames / kPhaseBlockFrames);
  for (std::int64_t i = 0; i < blocks; ++i) {
    const std::int64_t first = in.frames * i / blocks;
    const std::int64_t frames = (in.frames * (i + 1) / blocks) - first;
    visit(in.slice(first, frames), mono.slice(first, frames));
  }
}

}  // namespace

void PhaseCheck::check(const Planar& in, const Planar& mono) {
  if (has_passed_) return;
  // A few frames of each block are enough for a suspicion. No common tone has a period of 53.
  const auto step = static_cast<std::size_t>(std::clamp<std::int64_t>(in.frames / 64, 1, 53));
  double total = 0;
  double cancelled = 0;
  double loudest = 0;
  for_each_phase_block(in, mono, [&](const Planar& block, const Planar& mixed) {
    const MixPower power = power_of(mix_, block, mixed, step);
    total += power.expected;
    if (!power.cancels()) return;
    cancelled += power.expected;
    loudest = std::max(loudest, power.expected);
  });
  if (cancelled <= kLeastShare / 2 * total) return;
  if (clip_cancels(loudest)) {
    throw DataError(
        {}, "its channels are in opposite phase, so they cancel when mixed to mono",
        fmt::format("take one of them with {}, or keep them all", option("select_channels", "0")));
  }
  has_passed_ = true;
}

bool PhaseCheck::clip_cancels(double suspect_power) const {
  constexpr std::int64_t kProbes = 32;
  const AudioFormat format = clip_.format();
  const bool reads_all = format.frames <= 4 * kProbes * kPhaseBlockFrames;
  const std::int64_t frames = reads_all ? 4 * kPhaseBlockFrames : kPhaseBlockFrames;
  // The probes of a long clip may all miss its sound, so the block that was suspected counts as one.
  double cancelled = reads_all ? 0 : suspect_power * kPhaseBlockFrames;
  double total = cancelled;
  PlanarBuffer in_buffer;
  PlanarBuffer mono_buffer;
  for (std::int64_t first = 0; first < format.frames; first += reads_all ? frames : format.frames / kProbes) {
    const Planar in = in_buffer.view(format.channels, std::min(frames, format.frames - first));
    const Planar mono = mono_buffer.view(1, in.frames);
    clip_.read(first, in);
    mix_.run(in, mono);
    for_each_phase_block(in, mono, [&](const Planar& block, const Planar& mixed) {
      const MixPower power = power_of(mix_, block, mixed, 1);
      const double energy = power.expected * static_cast<double>(block.frames);
      total += energy;
      if (power.cancels()) cancelled += energy;
    });
  }
  return cancelled > kLeastShare * total;
}

}  // namespace shardwave
