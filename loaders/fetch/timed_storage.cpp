#include "shardwave/loaders/fetch/timed_storage.h"

#include <algorithm>
#include <utility>

#include "shardwave/dataio/io/cell_source.h"

namespace shardwave {

class TimedStorage::Source : public CellSource {
 public:
  Source(const TimedStorage& storage, const Cell& opened, ByteSourcePtr bytes)
      : CellSource({.file = opened.file, .size = opened.size}), storage_(storage), bytes_(std::move(bytes)) {}

 private:
  void read_within(std::uint64_t offset, std::span<std::byte> out) const override {
    const Activities::Scope reading(storage_.activities_, Stage::kRead, name());
    bytes_->read(offset, out);
    storage_.count(out.size(), reading.age());
  }

  const TimedStorage& storage_;
  ByteSourcePtr bytes_;
};

ByteSourcePtr TimedStorage::open(const Cell& cell) const {
  const Activities::Scope opening(activities_, Stage::kRead, cell.file);
  ByteSourcePtr bytes = origin_.open(cell);
  count(0, opening.age());
  return std::make_shared<Source>(*this, cell, std::move(bytes));
}

void TimedStorage::count(std::uint64_t bytes, Activities::Clock::duration taken) const {
  bytes_.fetch_add(bytes, std::memory_order_relaxed);
  const bool was_slow = taken > std::chrono::microseconds(200) + std::chrono::nanoseconds(bytes);
  // An update that is lost to another thread's does no harm.
  const int before = slowness_.load(std::memory_order_relaxed);
  const int after = std::clamp(before + (was_slow ? kSlowCall : -1), 0, kSlowCall * 64);
  if (after != before) slowness_.store(after, std::memory_order_relaxed);
}

}  // namespace shardwave
