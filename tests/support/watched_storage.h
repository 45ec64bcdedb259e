#pragma once

#include <atomic>
#include <functional>
#include <utility>

#include "shardwave/dataio/io/storage.h"
#include "shardwave/dataio/stores/stores.h"

namespace shardwave::test {

/// Local storage that counts what is read from it.
class WatchedStorage : public Storage {
 public:
  ByteSourcePtr open(const Cell& cell) const override { return std::make_shared<Source>(*this, cell); }

  /// Gets the size of each read, and may throw or delay it.
  std::function<void(std::uint64_t)> before_read = [](std::uint64_t) {};
  mutable std::atomic<std::uint64_t> bytes = 0;
  mutable std::atomic<std::uint64_t> reads = 0;

 private:
  class Source : public ByteSource {
   public:
    Source(const WatchedStorage& storage, Cell cell) : storage_(storage), cell_(std::move(cell)) {}
    const std::string& name() const override { return cell_.file; }
    std::uint64_t size() const override { return cell_.size; }

   private:
    void read_within(std::uint64_t offset, std::span<std::byte> out) const override {
      storage_.before_read(out.size());
      local_storage().open(cell_)->read(offset, out);
      storage_.bytes += out.size();
      ++storage_.reads;
    }

    const WatchedStorage& storage_;
    Cell cell_;
  };
};

}  // namespace shardwave::test
