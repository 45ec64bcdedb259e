#include "shardwave/dataio/remote/objects.h"

#include <algorithm>
#include <atomic>
#include <future>
#include <mutex>
#include <unordered_map>
#include <unordered_set>
#include <utility>

#include "shardwave/dataio/io/cell_source.h"
#include "shardwave/dataio/remote/block_memory.h"
#include "shardwave/dataio/remote/ranges.h"
#include "shardwave/dataio/remote/requests.h"
#include "shardwave/dataio/remote/this_process.h"

namespace shardwave {
namespace {

/// Null for a missing object.
using VersionPtr = std::shared_ptr<const ObjectVersion>;

class KnownVersions {
 public:
  void start_opening() {
    const std::scoped_lock lock(mutex_);
    ++opening_;
    met_origins_.clear();
  }

  /// As of the latest opening.
  VersionPtr current(const std::string& text) {
    const Url url = parse_url(text);
    std::unique_lock lock(mutex_);
    const std::uint64_t opening = opening_;
    if (const auto found = known_.find(url.text()); found != known_.end() && found->second.opening == opening)
      return found->second.version;
    if (met_origins_.insert(url.origin()).second) Requests::forget_settings(url);
    lock.unlock();
    const std::optional<ObjectVersion> version = fetch_version(url);
    lock.lock();
    Known& known = known_[url.text()];
    if (known.opening < opening)
      known = {opening, version ? std::make_shared<const ObjectVersion>(*version) : nullptr};
    return known.version;
  }

  /// As when it was last looked up, whatever other sources were opened since.
  VersionPtr last_seen(const std::string& text) {
    if (const std::scoped_lock lock(mutex_); known_.contains(text)) return known_.at(text).version;
    return current(text);
  }

 private:
  struct Known {
    std::uint64_t opening = 0;
    VersionPtr version;
  };

  std::mutex mutex_;
  std::uint64_t opening_ = 1;
  std::unordered_map<std::string, Known> known_;
  std::unordered_set<std::string> met_origins_;
};

KnownVersions& versions() { return of_this_process<KnownVersions>(); }

FileStamp stamp_from(const ObjectVersion& version) {
  return {.size = version.size, .modified_ns = -1 - static_cast<std::int64_t>(checksum(version.tag) >> 1U)};
}

class ObjectCell : public CellSource {
 public:
  ObjectCell(Cell opened, VersionPtr version) : CellSource(std::move(opened)), version_(std::move(version)) {}

 private:
  void read_within(std::uint64_t offset, std::span<std::byte> out) const override {
    const ObjectVersion& version = *version_;
    offset += cell().offset;
    if (offset > version.size || out.size() > version.size - offset) throw_object_changed(version.url);
    const auto fetch = [&](std::uint64_t start, std::span<std::byte> into) {
      fetch_range(version, start, into);
    };
    const std::uint64_t key = checksum(version.url.text() + '\n' + version.tag, version.size);
    of_this_process<BlockMemory>().read({key, version.size, fetch}, offset, out);
    if (cell().checksum && out.size() == cell().size) verify(cell(), checksum(out));
  }

  VersionPtr version_;
};

}  // namespace

void look_at_objects_anew() { versions().start_opening(); }

void look_up_objects(const std::vector<std::string>& urls) {
  constexpr std::size_t kThreads = 16;
  std::atomic<std::size_t> next = 0;
  const auto work = [&] {
    try {
      for (std::size_t i = next++; i < urls.size(); i = next++) versions().current(urls[i]);
    } catch (const Error&) {
      next = urls.size();
    }
  };
  std::vector<std::future<void>> workers(std::min(kThreads, urls.size()));
  for (std::future<void>& worker : workers) worker = std::async(std::launch::async, work);
  for (std::future<void>& worker : workers) worker.get();
}

std::optional<FileStamp> stamp_of_object(const std::string& url) {
  const VersionPtr version = versions().current(url);
  return version ? std::optional(stamp_from(*version)) : std::nullopt;
}

ByteSourcePtr open_object(const std::string& url) {
  const VersionPtr version = versions().current(url);
  if (!version) throw IoError({.file = url}, "no such object", "check the URL");
  return std::make_shared<ObjectCell>(Cell{.file = url, .size = version->size}, version);
}

ByteSourcePtr open_object_cell(const Cell& cell) {
  const VersionPtr version = versions().last_seen(cell.file);
  if (!version || (cell.stamp && *cell.stamp != stamp_from(*version)))
    throw_object_changed(parse_url(cell.file));
  return std::make_shared<ObjectCell>(cell, version);
}

}  // namespace shardwave
