#pragma once

#include <atomic>
#include <cstdint>
#include <optional>

#include "shardwave/dataio/io/storage.h"
#include "shardwave/loaders/pipeline/activities.h"

namespace shardwave {

/// Passes on openings and reads as activities, counts their bytes, and notices when they have to wait.
class TimedStorage : public Storage {
 public:
  /// Both outlive this object.
  TimedStorage(const Storage& origin, Activities& activities) : origin_(origin), activities_(activities) {}

  ByteSourcePtr open(const Cell& cell) const override;

  std::uint64_t bytes_read() const { return bytes_; }
  /// Whether more than a few of the latest calls waited longer than the page cache would take. True at first.
  bool is_slow() const { return slowness_ > kSlowCall * 2; }

 private:
  static constexpr int kSlowCall = 16;
  class Source;

  /// How often this thread has slept so far. It is looked up only while calls seem slow.
  using Sleeps = std::optional<long>;
  Sleeps sleeps() const;

  void count(std::uint64_t bytes, Activities::Clock::duration taken, Sleeps sleeps_before) const;

  const Storage& origin_;
  Activities& activities_;
  mutable std::atomic<std::uint64_t> bytes_ = 0;
  /// A slow call adds kSlowCall, and a quick one takes 1 away.
  mutable std::atomic<int> slowness_ = kSlowCall * 3;
};

}  // namespace shardwave
