#pragma once

#include <chrono>

namespace shardwave {

/// Finds how many fetches to keep under way. More of them hide a source's delay at no cost until its
/// bandwidth is used up. From there on they only queue, which shows in the time that each takes. One thread
/// at a time.
class ReadLimit {
 public:
  using Seconds = std::chrono::duration<double>;

  explicit ReadLimit(int most);

  int value() const { return value_; }
  /// A fetch had to wait because so many were under way.
  void note_reached() { was_reached_ = true; }
  /// Of a fetch that went to the source.
  void note_time(Seconds taken);

 private:
  int least_;
  int most_;
  int value_;
  /// The mean time of a fetch that does not queue.
  Seconds base_ = Seconds::max();

  /// A round has as many fetches as may be under way.
  int fetches_in_round_ = 0;
  Seconds time_in_round_{};
  bool was_reached_ = false;
};

}  // namespace shardwave
