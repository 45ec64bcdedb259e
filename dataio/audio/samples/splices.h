#pragma once

#include <cstdint>
#include <functional>
#include <span>
#include <vector>

// A container says when each packet plays. Where that is not straight after the one before, the decoded
// frames are moved, so that an offset in seconds means what it does in a player.
namespace shardwave {

/// The decoded frames from `frame` on play `shift` frames later, after silence. If it is negative, they play
/// in place of so many frames before them.
struct Splice {
  std::int64_t frame = 0;
  std::int64_t shift = 0;
};

/// When a decoded frame is to play. The clip's first is frame 0, and priming lies before that.
struct Timestamp {
  std::int64_t frame = 0;
  double time_s = 0;
};

struct StreamClock {
  int sample_rate_hz = 0;
  /// To which timestamps are rounded.
  double tick_s = 0;
  /// Of the longest packet.
  std::int64_t packet_frames = 0;
  /// When the container starts: with this stream, or earlier with another.
  double start_s = 0;
  /// Whether packets may be cut short by the timestamps of the next.
  bool allows_overlaps = false;
  /// Whether the clock was set forward between two times, rather than ran. Unset: never.
  std::function<bool(double from_s, double to_s)> was_reset;
};

/// In the order of their frames. Jitter and rounding make none.
std::vector<Splice> find_splices(std::span<const Timestamp> timestamps, const StreamClock& clock);

}  // namespace shardwave
