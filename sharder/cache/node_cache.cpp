#include "shardwave/sharder/cache/node_cache.h"

#include <fcntl.h>
#include <fmt/core.h>

#include <utility>

#include "shardwave/dataio/core/error.h"
#include "shardwave/sharder/cache/cell_slot.h"

namespace shardwave {

class NodeCache::CachedCell : public ByteSource {
 public:
  CachedCell(const NodeCache& cache, Cell cell)
      : cache_(cache), slot_(std::move(cell)), segment_path_(cache.folder_ / slot_.segment_name()) {}

  const std::string& name() const override { return slot_.cell().file; }
  std::uint64_t size() const override { return slot_.cell().size; }

 private:
  void read_within(std::uint64_t offset, std::span<std::byte> out) const override {
    try {
      if (read_from_disk(offset, out)) return;
    } catch (const IoError& error) {
      if (error.place().file != segment_path_) throw;
      if (!cache_.is_full_.exchange(true)) {
        cache_.observer_.warn(
            fmt::format("the cache takes no more data, so the rest is read from the source ({}: {})",
                        segment_path_, error.finding()));
      }
    }
    cache_.origin_.open(slot_.cell())->read(offset, out);
  }

  bool read_from_disk(std::uint64_t offset, std::span<std::byte> out) const {
    // The holder of the lock may be stopped or stuck on a slow source; the origin is still there for us.
    constexpr std::chrono::seconds kPatience(30);
    const auto segment = cache_.segments_.get(checksum(segment_path_), [&] {
      return std::make_shared<const File>(segment_path_, O_RDWR | O_CREAT | O_NOFOLLOW);
    });
    if (slot_.read(*segment, offset, out)) return true;
    if (cache_.is_full_) return false;
    // A handle of its own, since locks on a shared one would not exclude our other threads.
    const File own(segment_path_, O_RDWR | O_CREAT | O_NOFOLLOW);
    if (!slot_.lock(own, kPatience)) return false;
    if (slot_.read(own, offset, out)) return true;
    slot_.fill(own, *cache_.origin_.open(slot_.cell()));
    cache_.fetched_bytes_ += size();
    return slot_.read(own, offset, out);
  }

  const NodeCache& cache_;
  CellSlot slot_;
  std::string segment_path_;
};

NodeCache::NodeCache(const std::filesystem::path& folder, const Storage& origin, Observer observer)
    : folder_(std::filesystem::absolute(folder) / "shardwave-cache-v1"),
      origin_(origin),
      observer_(std::move(observer)) {
  make_folders(folder_);
  File::temporary(folder_);
}

ByteSourcePtr NodeCache::open(const Cell& cell) const { return std::make_shared<CachedCell>(*this, cell); }

}  // namespace shardwave
