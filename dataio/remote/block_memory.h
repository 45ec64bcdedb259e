#pragma once

#include <cstddef>
#include <cstdint>
#include <deque>
#include <functional>
#include <future>
#include <list>
#include <map>
#include <mutex>
#include <span>
#include <utility>
#include <vector>

namespace shardwave {

/// Turns small reads into few requests. It fetches whole blocks, and more of them the longer reads go on in
/// order, and keeps the latest. Threads that want the same block fetch it once. Thread-safe.
class BlockMemory {
 public:
  static constexpr std::uint64_t kBlockBytes = 1U << 17U;

  struct Object {
    /// Differs between objects, and between their versions.
    std::uint64_t key = 0;
    std::uint64_t size = 0;
    std::function<void(std::uint64_t offset, std::span<std::byte> out)> fetch;
  };

  explicit BlockMemory(std::size_t most_blocks = 2048) : most_blocks_(most_blocks) {}

  /// The range lies within the object. A large one that continues no scan goes straight to `out`. Throws what
  /// `fetch` throws.
  void read(const Object& object, std::uint64_t offset, std::span<std::byte> out);

 private:
  using Block = std::vector<std::byte>;
  /// An object's key, and a block's number.
  using Address = std::pair<std::uint64_t, std::uint64_t>;
  struct Entry {
    std::shared_future<Block> block;
    std::list<Address>::iterator age;
  };

  bool is_worth_blocks(const Object& object, std::uint64_t offset, std::uint64_t size);
  std::shared_future<Block> block_of(const Object& object, std::uint64_t number, std::uint64_t end);
  std::uint64_t end_of_fetch(const Object& object, std::uint64_t first, std::uint64_t end) const;
  void fill(const Object& object, std::uint64_t first, std::vector<std::promise<Block>>& promises);
  void forget(Address address);

  std::size_t most_blocks_;
  std::mutex mutex_;
  std::map<Address, Entry> entries_;
  std::list<Address> newest_first_;
  /// The objects and offsets at which the latest direct reads ended.
  std::deque<std::pair<std::uint64_t, std::uint64_t>> direct_ends_;
};

}  // namespace shardwave
