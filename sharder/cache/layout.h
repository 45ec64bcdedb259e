#pragma once

#include <cstdint>
#include <string>

// Each column has an address space, cut into pages. A page that the cache holds has a slot in its files.
// docs/cache.md explains why no reader has to trust the tables that say which.
namespace shardwave {

inline constexpr std::uint64_t kPageBytes = 1U << 17U;
/// What a slot costs at most, with its part of the tables.
inline constexpr std::uint64_t kSlotBytes = kPageBytes + 256;
/// The folders, and the files that do not grow with the slots.
inline constexpr std::uint64_t kFixedCacheBytes = 1U << 16U;

struct PageId {
  std::uint64_t column = 0;
  std::uint64_t number = 0;
  bool operator==(const PageId&) const = default;
};

/// Slots are spread over several files, since the kernel serialises the writes and the locks of each.
inline constexpr std::uint64_t kStripes = 8;
inline std::string stripe_name(std::uint64_t stripe) { return "pages-" + std::to_string(stripe); }

inline constexpr const char* kSlotsName = "slots";
inline constexpr const char* kIndexName = "index";
inline constexpr const char* kReadersName = "readers";
/// These two stay empty and carry locks. The time of the second says when a batch last waited for the source.
inline constexpr const char* kDoorName = "door";
inline constexpr const char* kFetchesName = "fetches";

}  // namespace shardwave
