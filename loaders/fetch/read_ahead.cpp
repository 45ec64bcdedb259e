#include "shardwave/loaders/fetch/read_ahead.h"

#include <algorithm>
#include <bit>
#include <cstring>
#include <tuple>
#include <utility>

#include "shardwave/dataio/io/cell_source.h"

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

class ReadAhead::Hold {
 public:
  explicit Hold(const ReadAhead& owner) : owner_(owner) {}
  Hold(const Hold&) = delete;
  Hold& operator=(const Hold&) = delete;
  ~Hold() {
    const std::scoped_lock lock(owner_.mutex_);
    for (const Stretches::iterator& entry : entries_) owner_.held_.erase(entry);
    if (owner_.held_.empty()) owner_.pools_.clear();
  }

  void add(const CellRange& range) {
    const Stretch stretch{range.offset, range.size, owner_.take_buffer(range.size)};
    owner_.origin_.open(range.cell)->read(range.offset, {stretch.bytes.get(), range.size});
    const std::scoped_lock lock(owner_.mutex_);
    entries_.push_back(owner_.held_.emplace(std::pair(range.cell.file, range.cell.offset), stretch));
  }

 private:
  const ReadAhead& owner_;
  std::vector<Stretches::iterator> entries_;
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
  auto hold = std::make_shared<Hold>(*this);
  for (const CellRange& range : joined(std::move(ranges))) hold->add(range);
  return hold;
}

}  // namespace shardwave
