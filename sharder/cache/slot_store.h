#pragma once

#include <cstdint>
#include <memory>
#include <mutex>
#include <span>
#include <unordered_map>
#include <vector>

#include "shardwave/sharder/cache/cache_folder.h"

namespace shardwave {

/// The bytes of the slots, and the pins that keep a slot from being evicted. Thread-safe.
class SlotStore {
 public:
  using Slots = std::span<const std::uint64_t>;
  /// A pin is a shared kernel lock, which ends with its last copy or with the process. It must not outlive
  /// the store.
  using Pin = std::shared_ptr<const std::vector<std::uint64_t>>;

  explicit SlotStore(const CacheFolder& folder);

  /// `offset` counts through `slots` as if they lay end to end. What was never written reads as anything.
  void read(Slots slots, std::uint64_t offset, std::span<std::byte> out) const;
  /// The same into several parts, one after the other. What cannot be read is left as it was.
  void read_apart(Slots slots, std::uint64_t offset, std::span<const std::span<std::byte>> parts) const;
  void write(Slots slots, std::uint64_t offset, Bytes bytes) const;

  Pin pin(std::vector<std::uint64_t> slots);
  /// By any process.
  bool is_pinned(std::uint64_t slot) const;

  void shrink_to(std::uint64_t slots) const;

 private:
  template <class Visit>
  void for_each_extent(Slots slots, std::uint64_t offset, std::uint64_t size, const Visit& visit) const;
  void unpin(Slots slots) noexcept;

  FileSystem& fs_;
  std::vector<File> stripes_;
  mutable std::mutex mutex_;
  /// The locks of one handle merge, so this process counts its own.
  std::unordered_map<std::uint64_t, int> pins_;
};

}  // namespace shardwave
