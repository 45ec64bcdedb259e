#include "shardwave/dataio/audio/packets/restart_finder.h"

#include <algorithm>
#include <cmath>
#include <utility>
#include <vector>

namespace shardwave {
namespace {

/// Below one step of 16 bits.
constexpr float kLossyTolerance = 1e-5F;

/// A second, unless that has so few frames that opening codecs would be most of the work.
std::int64_t spacing_frames(int sample_rate_hz) { return std::max(sample_rate_hz, 8000); }
std::int64_t settled_frames(int sample_rate_hz) { return spacing_frames(sample_rate_hz) / 4; }

bool agrees(const std::optional<Planar>& samples, const Planar& truth, float tolerance) {
  if (!samples || samples->frames != truth.frames || samples->channels != truth.channels) return false;
  unsigned faults = 0;
  for (int c = 0; c < truth.channels; ++c) {
    const std::span<const float> ours = samples->channel(c);
    const std::span<const float> theirs = truth.channel(c);
    for (std::size_t i = 0; i < ours.size(); ++i)
      faults |= std::abs(ours[i] - theirs[i]) <= tolerance ? 0U : 1U;
  }
  return faults == 0;
}

/// A codec that started midway.
struct Trial {
  std::uint64_t first_packet = 0;
  std::unique_ptr<PacketCodec> codec;
  /// Without a break, up to the latest packet.
  std::int64_t agreed_frames = 0;

  void follow(std::string_view packet, const Planar& truth, float tolerance) {
    const bool agreed = agrees(codec->decode(packet), truth, tolerance);
    if (truth.frames > 0) agreed_frames = agreed ? agreed_frames + truth.frames : 0;
  }
};

class SettlingRestarts : public RestartFinder {
 public:
  explicit SettlingRestarts(MakeCodec make_codec) : make_codec_(std::move(make_codec)) {}

  void add(std::string_view packet, const Planar& truth, int sample_rate_hz,
           PacketTableWriter& table) override {
    if (table.packets() == 0) table.add_restart({});
    if (!trial_.codec) {
      if (table.frames() - start_frame_ < spacing_frames(sample_rate_hz)) return;
      trial_ = {table.packets(), make_codec_()};
      start_frame_ = table.frames();
    }
    if (trial_.agreed_frames == 0) agreed_since_ = table.frames();
    trial_.follow(packet, truth, kLossyTolerance);
    if (trial_.agreed_frames >= settled_frames(sample_rate_hz) ||
        table.frames() - start_frame_ >= 8 * spacing_frames(sample_rate_hz)) {
      table.add_restart({.frame = agreed_since_, .packet = trial_.first_packet});
      trial_ = {};
    }
  }

 private:
  MakeCodec make_codec_;
  Trial trial_;
  std::int64_t start_frame_ = 0;
  std::int64_t agreed_since_ = 0;
};

class VerifiedRestarts : public RestartFinder {
 public:
  VerifiedRestarts(MakeCodec make_codec, float tolerance)
      : make_codec_(std::move(make_codec)), tolerance_(tolerance) {}

  void add(std::string_view packet, const Planar& truth, int sample_rate_hz,
           PacketTableWriter& table) override {
    if (table.packets() == 0) table.add_restart({});
    if (relapses_ == kMaxRelapses) return;
    if (table.frames() - last_start_frame_ >= spacing_frames(sample_rate_hz)) {
      start_trial(table.packets());
      last_start_frame_ = table.frames();
    }
    std::uint64_t chosen = 0;
    for (Trial& trial : trials_) {
      trial.follow(packet, truth, tolerance_);
      // The server needs only to go on agreeing. One that would take over must have agreed for a while.
      const std::int64_t needed = trial.first_packet == server_ ? 1 : settled_frames(sample_rate_hz);
      if (trial.agreed_frames >= needed) chosen = trial.first_packet;
    }
    if (chosen == server_) return;
    table.add_restart({.frame = table.frames(), .packet = chosen});
    if (chosen == 0) ++relapses_;
    // The last server stays, to take over again if the new one drifts.
    std::erase_if(trials_,
                  [&](const Trial& trial) { return trial.first_packet < std::min(server_, chosen); });
    server_ = chosen;
  }

 private:
  static constexpr std::size_t kMaxTrials = 5;
  /// Each return to the first packet makes a full read decode the file again, so they must stay few.
  static constexpr int kMaxRelapses = 8;

  void start_trial(std::uint64_t packet) {
    if (trials_.size() == kMaxTrials) {
      trials_.erase(
          std::ranges::find_if(trials_, [&](const Trial& trial) { return trial.first_packet != server_; }));
    }
    trials_.push_back({packet, make_codec_()});
  }

  MakeCodec make_codec_;
  float tolerance_;
  /// The oldest first.
  std::vector<Trial> trials_;
  std::int64_t last_start_frame_ = 0;
  /// The first packet of the codec that serves the latest frames.
  std::uint64_t server_ = 0;
  int relapses_ = 0;
};

}  // namespace

std::unique_ptr<RestartFinder> settling_restarts(RestartFinder::MakeCodec make_codec) {
  return std::make_unique<SettlingRestarts>(std::move(make_codec));
}

std::unique_ptr<RestartFinder> verified_restarts(RestartFinder::MakeCodec make_codec, bool is_lossless) {
  return std::make_unique<VerifiedRestarts>(std::move(make_codec), is_lossless ? 0 : kLossyTolerance);
}

}  // namespace shardwave
