#include "shardwave/dataio/audio/packets/restart_trials.h"

#include <algorithm>
#include <cmath>
#include <utility>

namespace shardwave {
namespace {

constexpr std::size_t kMaxTrials = 4;
/// Each return to the first packet makes a full read decode the file again, so they must stay few.
constexpr int kMaxRelapses = 8;

bool agrees(const std::optional<Planar>& samples, const Planar& truth, float tolerance) {
  if (!samples || samples->frames != truth.frames || samples->channels != truth.channels) return false;
  unsigned faults = 0;
  for (int c = 0; c < truth.channels; ++c) {
    const std::span<const float> ours = samples->channel(c);
    const std::span<const float> theirs = truth.channel(c);
    for (std::size_t i = 0; i < ours.size(); ++i) faults |= std::abs(ours[i] - theirs[i]) <= tolerance ? 0U : 1U;
  }
  return faults == 0;
}

}  // namespace

RestartTrials::RestartTrials(std::function<std::unique_ptr<PacketCodec>()> make_codec, float tolerance)
    : make_codec_(std::move(make_codec)), tolerance_(tolerance) {}

void RestartTrials::start_trial(std::uint64_t packet) {
  if (trials_.size() == kMaxTrials) {
    trials_.erase(std::ranges::find_if(trials_, [&](const Trial& trial) { return trial.first_packet != server_; }));
  }
  trials_.push_back({packet, make_codec_()});
}

std::uint64_t RestartTrials::choose_server(std::int64_t settled_frames) {
  std::uint64_t chosen = 0;
  for (const Trial& trial : trials_) {
    // The server needs only to go on agreeing. One that would take over must have agreed for a while.
    if (trial.agreed_frames >= (trial.first_packet == server_ ? 1 : settled_frames)) chosen = trial.first_packet;
  }
  return chosen;
}

void RestartTrials::add(std::string_view packet, const Planar& truth, int sample_rate_hz,
                        PacketTableWriter& table) {
  if (table.packets() == 0) table.add_restart({});
  if (relapses_ == kMaxRelapses) return;
  // Opening a codec costs as much as some packets, however few frames a second has.
  const std::int64_t spacing = std::max(sample_rate_hz, 8000);
  if (table.frames() - last_start_frame_ >= spacing) {
    start_trial(table.packets());
    last_start_frame_ = table.frames();
  }
  for (Trial& trial : trials_) {
    const bool agreed = agrees(trial.codec->decode(packet), truth, tolerance_);
    if (truth.frames > 0) trial.agreed_frames = agreed ? trial.agreed_frames + truth.frames : 0;
  }
  const std::uint64_t chosen = choose_server(spacing / 4);
  if (chosen == server_) return;
  table.add_restart({.frame = table.frames(), .packet = chosen});
  if (chosen == 0) ++relapses_;
  // The last server stays, to take over again if the new one drifts.
  std::erase_if(trials_, [&](const Trial& trial) { return trial.first_packet < std::min(server_, chosen); });
  server_ = chosen;
}

}  // namespace shardwave
