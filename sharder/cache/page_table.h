#pragma once

#include <cstdint>
#include <mutex>
#include <optional>
#include <vector>

#include "shardwave/sharder/cache/layout.h"
#include "shardwave/sharder/cache/page_index.h"
#include "shardwave/sharder/cache/readers.h"
#include "shardwave/sharder/cache/slot_store.h"

namespace shardwave {

/// When a job wants some bytes. The readers of one job count the same steps.
struct CacheUse {
  /// 0: none, and so the bytes are evicted first.
  std::uint64_t job = 0;
  /// The step by which it wants them again, once it has let go of them.
  std::int64_t next_step = 0;
  /// All that the job reads fits, so bytes that are there need no pin while the cache has room.
  bool fits = false;
};

/// Pages in a row, each pinned in a slot.
struct HeldPages {
  PageId first;
  SlotStore::Pin slots;
  /// For each page, a bit for each 64th of it, set once the piece at the start of that was written.
  std::vector<std::uint64_t> filled;
};

/// Gives pages their slots, for all processes on the node, within the limit. Thread-safe.
class PageTable {
 public:
  PageTable(const CacheFolder& folder, std::optional<std::uint64_t> limit_bytes);

  const SlotStore& store() const { return store_; }
  const Reader& reader() const { return reader_; }
  /// What the limits of the running readers and the disk allow.
  std::uint64_t capacity_bytes() const { return capacity_slots(reader_.all()) * kPageBytes; }

  /// Whether new pages would evict none.
  bool has_room() const { return slots() < capacity_slots(reader_.all()); }

  /// Where the pages probably are. It takes no lock, and pins none.
  std::optional<HeldPages> guess(PageId first, std::uint64_t count) const;

  /// Finds or makes room for the pages. Empty if all room is pinned, or if a stopped process has the table.
  std::optional<HeldPages> hold(PageId first, std::uint64_t count, const CacheUse& use);
  /// Learns which parts others have filled since.
  void refresh(HeldPages& held) const;
  /// Tells others of the bits in `held.filled`.
  void publish(const HeldPages& held);

 private:
  struct Record {
    PageId page;
    std::uint64_t filled = 0;
    std::uint64_t job = 0;
    std::int64_t next_step = 0;
  };
  struct Placed {
    std::uint64_t slot = 0;
    Record record;
    std::int64_t steps_until_use = 0;
  };
  class Turn;

  std::uint64_t slots() const;
  std::uint64_t capacity_slots(const RunningReaders& running) const;
  std::vector<Record> records(std::uint64_t first_slot, std::uint64_t count) const;
  void store_records(const std::vector<Placed>& placed) const;
  std::vector<std::optional<Placed>> look_up(PageId first, std::uint64_t count) const;
  std::vector<std::uint64_t> make_room(std::uint64_t count, const std::vector<std::optional<Placed>>& spared,
                                       const RunningReaders& running);
  std::vector<Placed> rank_for_eviction(std::uint64_t end, const RunningReaders& running);
  void shrink_towards(std::uint64_t capacity);

  FileSystem& fs_;
  File door_;
  /// A Record for each slot. A lock on it covers the index too.
  File records_;
  PageIndex index_;
  SlotStore store_;
  Reader reader_;
  std::uint64_t disk_slots_ = 0;

  std::mutex mutex_;
  bool was_stuck_ = false;
  std::uint64_t samples_drawn_ = 0;
};

}  // namespace shardwave
