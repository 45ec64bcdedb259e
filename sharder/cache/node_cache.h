#pragma once

#include <atomic>
#include <chrono>
#include <cstdint>
#include <filesystem>
#include <functional>
#include <optional>
#include <vector>

#include "shardwave/dataio/core/progress.h"
#include "shardwave/sharder/cache/cell_piece.h"
#include "shardwave/sharder/cache/page_table.h"

namespace shardwave {

struct CacheOptions {
  /// Unset: nine tenths of what the disk has room for.
  std::optional<std::uint64_t> limit_bytes;
  Observer observer;
};

/// Keeps cells in a folder on the node's disk, for all ranks and jobs there. What is missing is fetched by
/// one process while the others wait. Every read is checked, so a kill, a power cut or a damaged disk costs
/// only another fetch, and a cache that cannot be written only speed. Thread-safe.
class NodeCache : public Storage {
 public:
  /// Keeps what was fetched from being evicted. It must not outlive the cache.
  using Hold = std::vector<SlotStore::Pin>;

  /// `origin` and `fs` outlive the cache. Throws IoError if the folder cannot be opened for writing.
  NodeCache(const std::filesystem::path& folder, const Storage& origin, CacheOptions options = {},
            FileSystem& fs = real_file_system());

  ByteSourcePtr open(const Cell& cell) const override;

  /// Fetches what is missing of `ranges`, as far as there is room. Throws what the origin throws. It calls
  /// `may_fetch` before each few MiB that are missing, and ends if that says no.
  Hold fetch(
      const std::vector<CellRange>& ranges, const CacheUse& use,
      const std::function<bool(std::uint64_t bytes)>& may_fetch = [](std::uint64_t) { return true; }) const;
  /// It takes no lock, so they may be gone when they are read.
  bool seems_to_have(const std::vector<CellRange>& ranges) const;

  /// Says which step this reader of `job` has reached, from which eviction measures how far off a use is.
  void announce(std::uint64_t job, std::int64_t step) const;

  /// Tells all on the node that a batch has had to wait for the source.
  void note_shortage() const;
  bool had_shortage_within(std::chrono::milliseconds time) const;

  /// How often fetch() has found no room.
  std::uint64_t refusals() const { return refusals_; }
  std::uint64_t capacity_bytes() const { return table_.capacity_bytes(); }
  /// The smallest limit that gives that capacity.
  static std::uint64_t limit_for(std::uint64_t capacity_bytes);

  /// What this object has read from the origin.
  std::uint64_t fetched_bytes() const { return fetched_bytes_; }

 private:
  void read(CellPieces batch, std::span<std::byte> out) const;
  std::vector<CellPiece> read_unlocked(CellPieces batch, std::span<std::byte> out) const;
  bool is_marked_filled(CellPieces batch) const;
  std::vector<CellPiece> read_stored(CellPieces pieces, PageId first, SlotStore::Slots slots,
                                     const TakePiece& take) const;
  std::vector<CellPiece> unfilled(CellPieces batch, const HeldPages& held) const;
  std::optional<HeldPages> hold(CellPieces batch, const CacheUse& use) const;
  std::optional<File> lock_for_fetch(CellPieces pieces) const;
  void fill(CellPieces pieces, HeldPages& held, const TakePiece& take) const;
  template <class Work>
  void on_disk(const Work& work) const;

  CacheFolder folder_;
  const Storage& origin_;
  Observer observer_;
  mutable PageTable table_;
  /// Its time is that of the latest shortage.
  File fetches_;
  mutable std::atomic<std::uint64_t> fetched_bytes_ = 0;
  mutable std::atomic<std::uint64_t> refusals_ = 0;
  /// Whether new pages would have evicted none at the latest announce().
  mutable std::atomic<bool> has_room_ = false;
  /// After the disk has failed, nothing is written until then.
  mutable std::atomic<std::chrono::steady_clock::time_point> resting_until_;
};

}  // namespace shardwave
