#include "shardwave/loaders/fetch/timed_storage.h"

#include <sys/resource.h>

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
    const Sleeps before = storage_.sleeps();
    bytes_->read(offset, out);
    storage_.count(out.size(), reading.age(), before);
  }

  const TimedStorage& storage_;
  ByteSourcePtr bytes_;
};

ByteSourcePtr TimedStorage::open(const Cell& cell) const {
  const Activities::Scope opening(activities_, Stage::kRead, cell.file);
  const Sleeps before = sleeps();
  ByteSourcePtr bytes = origin_.open(cell);
  count(0, opening.age(), before);
  return std::make_shared<Source>(*this, cell, std::move(bytes));
}

TimedStorage::Sleeps TimedStorage::sleeps() const {
  rusage usage{};
  if (slowness_.load(std::memory_order_relaxed) == 0 || ::getrusage(RUSAGE_THREAD, &usage) != 0) return {};
  // Some kernels do not count.
  return usage.ru_nvcsw > 0 ? Sleeps(usage.ru_nvcsw) : std::nullopt;
}

void TimedStorage::count(std::uint64_t bytes, Activities::Clock::duration taken, Sleeps sleeps_before) const {
  if (bytes > 0) bytes_.fetch_add(bytes, std::memory_order_relaxed);
  // Page faults and busy cores take time too, and reading ahead would only bring more of both.
  const bool was_slow = taken > std::chrono::microseconds(200) + std::chrono::nanoseconds(bytes) &&
                        (!sleeps_before || sleeps() != sleeps_before);
  // An update that is lost to another thread's does no harm.
  const int before = slowness_.load(std::memory_order_relaxed);
  const int after = std::clamp(before + (was_slow ? kSlowCall : -1), 0, kSlowCall * 64);
  if (after != before) slowness_.store(after, std::memory_order_relaxed);
}

}  // namespace shardwave
