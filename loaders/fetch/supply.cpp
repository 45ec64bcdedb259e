#include "shardwave/loaders/fetch/supply.h"

#include <algorithm>
#include <bit>
#include <cstring>
#include <tuple>
#include <utility>

#include "shardwave/dataio/io/cell_source.h"
#include "shardwave/dataio/io/noting_storage.h"

namespace shardwave {
namespace {

/// Those of one cell that touch become one.
std::vector<CellRange> joined(std::vector<CellRange> ranges) {
  std::ranges::sort(ranges, {}, [](const CellRange& range) {
    return std::tie(range.cell.file, range.cell.offset, range.offset);
  });
  std::vector<CellRange> result;
  for (CellRange& range : ranges) {
    CellRange* last = result.empty() ? nullptr : &result.back();
    if (last != nullptr && last->cell.file == range.cell.file && last->cell.offset == range.cell.offset &&
        last->cell.size == range.cell.size && range.offset <= last->offset + last->size) {
      last->size = std::max(last->size, range.offset + range.size - last->offset);
    } else {
      result.push_back(std::move(range));
    }
  }
  return result;
}

}  // namespace

class ReadAhead::Source : public CellSource {
 public:
  Source(const Storage& origin, Cell opened, std::vector<Stretch> held)
      : CellSource(std::move(opened)), origin_(origin), held_(std::move(held)) {}

 private:
  void read_within(std::uint64_t offset, std::span<std::byte> out) const override {
    for (const Stretch& stretch : held_) {
      if (offset < stretch.offset || offset + out.size() > stretch.offset + stretch.size) continue;
      std::memcpy(out.data(), stretch.bytes.get() + (offset - stretch.offset), out.size());
      return;
    }
    origin_.open(cell())->read(offset, out);
  }

  const Storage& origin_;
  std::vector<Stretch> held_;
};

std::shared_ptr<std::byte> ReadAhead::take_buffer(std::uint64_t size) const {
  // The page faults of fresh memory would cost more than the read.
  constexpr std::uint64_t kIdleBytes = 1U << 26U;
  const std::uint64_t rounded = std::bit_ceil(size);
  const std::scoped_lock lock(mutex_);
  return pools_.try_emplace(rounded, rounded, std::min<std::uint64_t>(256, kIdleBytes / rounded))
      .first->second.take();
}

ByteSourcePtr ReadAhead::open(const Cell& cell) const {
  std::vector<Stretch> held;
  if (const std::scoped_lock lock(mutex_); !held_.empty()) {
    for (auto [entry, end] = held_.equal_range({cell.file, cell.offset}); entry != end; ++entry)
      held.push_back(entry->second);
  }
  return held.empty() ? origin_.open(cell) : std::make_shared<Source>(origin_, cell, std::move(held));
}

std::shared_ptr<void> ReadAhead::fetch(std::vector<CellRange> ranges) const {
  using Entries = std::vector<Stretches::iterator>;
  const auto release = [this](const Entries* released) {
    const std::unique_ptr<const Entries> entries(released);
    const std::scoped_lock lock(mutex_);
    for (const Stretches::iterator& entry : *entries) held_.erase(entry);
    if (held_.empty()) pools_.clear();
  };
  std::shared_ptr<Entries> hold(new Entries, release);
  for (const CellRange& range : joined(std::move(ranges))) {
    const Stretch stretch{range.offset, range.size, take_buffer(range.size)};
    origin_.open(range.cell)->read(range.offset, {stretch.bytes.get(), range.size});
    const std::scoped_lock lock(mutex_);
    hold->push_back(held_.emplace(std::pair(range.cell.file, range.cell.offset), stretch));
  }
  return hold;
}

Supply::Supply(const LoaderOptions& options, Activities& activities)
    : activities_(activities),
      // Without a cache all reads go to the source, and no fewer should wait there than decoding threads
      // would.
      threads_(std::max(options.io_threads, options.cache_dir.empty() ? options.threads.value_or(1) : 1)),
      retrying_(*options.storage, options.observer),
      source_(retrying_, activities),
      verifying_(source_),
      memory_(verifying_),
      front_(options.cache_dir.empty() ? static_cast<const Storage&>(memory_)
                                       : cache_.emplace(options.cache_dir, source_,
                                                        CacheOptions{options.cache_limit, options.observer}),
             activities) {}

std::shared_ptr<void> Supply::fetch(const Announce& announce, const CacheUse& use,
                                    const std::stop_token& stop) const noexcept {
  if (!is_worth_fetching()) return nullptr;  // It was when this was planned.
  try {
    const Activities::Scope fetching(activities_, Stage::kFetch);
    const NotingStorage noting(front_);
    announce(noting);
    if (noting.ranges().empty()) return nullptr;
    const Activities::Scope named(activities_, Stage::kFetch, noting.ranges().front().cell.file);
    if (!cache_) return memory_.fetch(noting.ranges());
    return std::make_shared<NodeCache::Hold>(cache_->fetch(noting.ranges(), use, stop));
  } catch (...) {
    return nullptr;
  }
}

}  // namespace shardwave
