#include "shardwave/dataio/audio/samples/splices.h"

#include <algorithm>
#include <cmath>
#include <utility>

namespace shardwave {
namespace {

/// Timestamps that creep away from the audio are followed once they are this far off, as FFmpeg's resampler
/// does it.
constexpr double kMostDriftS = 0.1;
/// A clock that goes back by more has started again, as where two files are joined.
constexpr double kMostOverlapS = 0.25;

/// A packet's lag is how much later it is stamped than the frames before it would have it. Jitter is a lag
/// that the next packets take back; a gap is one that they keep.
class SpliceFinder {
 public:
  SpliceFinder(std::span<const Timestamp> timestamps, const StreamClock& clock)
      : stamps_(timestamps), clock_(clock) {}

  std::vector<Splice> find() && {
    const bool trims = clock_.allows_overlaps && runs_well_ahead();
    for (std::size_t i = 0; i < stamps_.size(); ++i) {
      const double step_s = lag_s(i) - (i == 0 ? 0 : lag_s(i - 1));
      const double least_s = step_s > tolerance_s_ && !is_near_end(i) ? tolerance_s_ : drift_tolerance_s();
      if (lag_s(i) - followed_s_ > least_s) follow_gap(i, least_s);
      if (i > 0 && step_s < -tolerance_s_) follow_overlap(i, trims);
    }
    return std::move(splices_);
  }

 private:
  struct Lags {
    double least_s = 0;
    double most_s = 0;
  };

  double seconds(std::int64_t frames) const { return static_cast<double>(frames) / clock_.sample_rate_hz; }
  double lag_s(std::size_t i) const { return stamps_[i].time_s - clock_.start_s - seconds(stamps_[i].frame); }
  double drift_tolerance_s() const { return std::max(kMostDriftS, tolerance_s_); }
  /// Too few packets follow to tell jitter from a gap.
  bool is_near_end(std::size_t i) const { return i > 0 && i + 2 >= stamps_.size(); }

  /// Gaps only ever step forward, so the steps back show how much the timestamps jitter.
  double find_tolerance_s() const {
    constexpr double kLeastS = 0.01;
    std::vector<double> steps_back_s{0};
    for (std::size_t i = 1; i < stamps_.size(); ++i) steps_back_s.push_back(lag_s(i - 1) - lag_s(i));
    const auto common = steps_back_s.begin() + ((std::ssize(steps_back_s) - 1) * 9 / 10);
    std::ranges::nth_element(steps_back_s, common);
    return std::max({kLeastS, 2 * clock_.tick_s, seconds(clock_.packet_frames) / 2, 3 * *common});
  }

  /// No sound is dropped for overlaps that are too small to matter even together.
  bool runs_well_ahead() const {
    double most_s = 0;
    for (std::size_t i = 0; i < stamps_.size(); ++i) {
      most_s = std::max(most_s, lag_s(i));
      if (most_s - lag_s(i) > drift_tolerance_s()) return true;
    }
    return false;
  }

  /// Of the packets from `first` on that could take its lag back, less what is followed already.
  Lags lags_from(std::size_t first) const {
    constexpr std::size_t kFewest = 8;
    constexpr std::size_t kMost = 1000;
    constexpr double kHorizonS = 2;
    Lags lags{lag_s(first), lag_s(first)};
    for (std::size_t i = first + 1; i < std::min(stamps_.size(), first + kMost); ++i) {
      if (i >= first + kFewest && stamps_[i].time_s > stamps_[first].time_s + kHorizonS) break;
      lags = {std::min(lags.least_s, lag_s(i)), std::max(lags.most_s, lag_s(i))};
    }
    return {lags.least_s - followed_s_, lags.most_s - followed_s_};
  }

  void follow_gap(std::size_t i, double least_s) {
    const double own_s = lag_s(i) - followed_s_;
    const double kept_s = lags_from(i).least_s;
    if (kept_s <= least_s) return;
    const double gap_s = own_s - kept_s <= tolerance_s_ ? own_s : kept_s;
    if (clock_.was_reset && clock_.was_reset(stamps_[i].time_s - gap_s, stamps_[i].time_s)) {
      followed_s_ += gap_s;
      return;
    }
    // Coarse timestamps hide that whole packets were lost.
    const double packet_s = seconds(clock_.packet_frames);
    const double whole_s = std::round(gap_s / packet_s) * packet_s;
    const bool is_whole = i > 0 && std::abs(whole_s - gap_s) < clock_.tick_s - seconds(1);
    add(i, is_whole ? whole_s : gap_s);
  }

  void follow_overlap(std::size_t i, bool trims) {
    const double kept_s = lags_from(i).most_s;
    if (stamps_[i].time_s < stamps_[i - 1].time_s - kMostOverlapS) {
      if (kept_s < -kMostOverlapS) followed_s_ = lag_s(i);
    } else if (trims && kept_s < -tolerance_s_ && !is_near_end(i)) {
      add(i, std::max(kept_s, lag_s(i) - lag_s(i - 1)));
    }
  }

  void add(std::size_t i, double shift_s) {
    // Far beyond what lay_out_timeline() takes, and far from an overflow.
    constexpr double kMostFrames = 0x1p44;
    const std::int64_t shift =
        std::llround(std::clamp(shift_s * clock_.sample_rate_hz, -kMostFrames, kMostFrames));
    splices_.push_back({i == 0 ? 0 : std::max<std::int64_t>(0, stamps_[i].frame), shift});
    followed_s_ += seconds(shift);
  }

  std::span<const Timestamp> stamps_;
  const StreamClock& clock_;
  double tolerance_s_ = find_tolerance_s();
  /// The lag that the splices so far, and the clock's new starts, account for.
  double followed_s_ = 0;
  std::vector<Splice> splices_;
};

}  // namespace

std::vector<Splice> find_splices(std::span<const Timestamp> timestamps, const StreamClock& clock) {
  return SpliceFinder(timestamps, clock).find();
}

}  // namespace shardwave
