#pragma once

#include <algorithm>
#include <chrono>
#include <cstdint>
#include <mutex>

namespace shardwave {

/// Allows so many bytes a second, and saves up those of one second at most. Thread-safe.
class ByteRation {
 public:
  explicit ByteRation(double bytes_per_second) : bytes_per_second_(bytes_per_second) {}

  bool has_any() const {
    const std::scoped_lock lock(mutex_);
    return spent_until_ <= Clock::now();
  }

  void spend(std::uint64_t bytes) {
    const std::chrono::duration<double> cost(static_cast<double>(bytes) / bytes_per_second_);
    const std::scoped_lock lock(mutex_);
    spent_until_ = std::max(spent_until_, Clock::now() - std::chrono::seconds(1)) +
                   std::chrono::ceil<Clock::duration>(cost);
  }

 private:
  using Clock = std::chrono::steady_clock;

  double bytes_per_second_;
  mutable std::mutex mutex_;
  Clock::time_point spent_until_;
};

}  // namespace shardwave
