#include "shardwave/loaders/fetch/read_limit.h"

#include <algorithm>
#include <utility>

namespace shardwave {

ReadLimit::ReadLimit(int most) : least_(std::min(most, 8)), most_(most), value_(std::min(most, 16)) {}

void ReadLimit::note_time(Seconds taken) {
  // Quicker ones came from memory, or from a disk that the first limit already keeps busy.
  if (taken < std::chrono::milliseconds(1)) return;
  time_in_round_ += taken;
  if (++fetches_in_round_ < value_) return;
  const Seconds mean = std::exchange(time_in_round_, {}) / std::exchange(fetches_in_round_, 0);
  // So few do not hold each other up, so it is the source that has become slower.
  base_ = value_ == least_ ? mean : std::min(base_, mean);
  const bool was_reached = std::exchange(was_reached_, false);
  if (mean > 3 * base_) {
    value_ = std::max(least_, value_ * 3 / 4);
  } else if (was_reached) {
    value_ = std::min(most_, mean < 1.5 * base_ ? 2 * value_ : value_ + (value_ / 4));
  }
}

}  // namespace shardwave
