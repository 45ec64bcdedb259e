#include "shardwave/dataio/remote/object_store.h"

#include <future>
#include <map>
#include <mutex>
#include <unordered_map>
#include <unordered_set>
#include <utility>

#include "shardwave/dataio/core/this_process.h"
#include "shardwave/dataio/core/waiting_work.h"
#include "shardwave/dataio/io/cell_source.h"
#include "shardwave/dataio/io/paths.h"
#include "shardwave/dataio/remote/block_memory.h"
#include "shardwave/dataio/remote/ranges.h"
#include "shardwave/dataio/remote/requests.h"

namespace shardwave {
namespace {

namespace fs = std::filesystem;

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
    VersionPtr version = ask(url, lock);
    Known& known = known_[url.text()];
    if (known.opening < opening) known = {opening, std::move(version)};
    return known.version;
  }

  /// As when it was last looked up, whatever other sources were opened since.
  VersionPtr last_seen(const std::string& text) {
    if (const std::scoped_lock lock(mutex_); known_.contains(text)) return known_.at(text).version;
    return current(text);
  }

 private:
  /// Threads that want the same object share one answer, or one failure.
  VersionPtr ask(const Url& url, std::unique_lock<std::mutex>& lock) {
    const std::pair question(opening_, url.text());
    const auto [entry, is_first] = asked_.try_emplace(question);
    if (is_first) {
      entry->second = std::async(std::launch::deferred, [url] {
        const std::optional<ObjectVersion> version = fetch_version(url);
        return version ? std::make_shared<const ObjectVersion>(*version) : nullptr;
      });
    }
    const std::shared_future<VersionPtr> answer = entry->second;
    lock.unlock();
    answer.wait();
    lock.lock();
    if (is_first) asked_.erase(question);
    return answer.get();
  }

  struct Known {
    std::uint64_t opening = 0;
    VersionPtr version;
  };

  std::mutex mutex_;
  std::uint64_t opening_ = 1;
  std::unordered_map<std::string, Known> known_;
  std::map<std::pair<std::uint64_t, std::string>, std::shared_future<VersionPtr>> asked_;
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
    constexpr std::uint64_t kTinyBytes = 1U << 13U;
    if (cell().pattern == ReadPattern::kExact ||
        (cell().pattern == ReadPattern::kScattered && out.size() >= kTinyBytes)) {
      fetch(offset, out);
    } else {
      const std::uint64_t key = checksum(version.url.text() + '\n' + version.tag, version.size);
      of_this_process<BlockMemory>().read({key, version.size, fetch}, offset, out);
    }
    if (cell().checksum && out.size() == cell().size) verify(cell(), checksum(out));
  }

  VersionPtr version_;
};

[[noreturn]] void refuse_listing(const std::string& url) {
  throw IoError({.file = url}, "is no object, and has no dataset.json below it",
                "check the URL; folders and patterns cannot be listed there, so upload what `shardwave "
                "prepare` makes of them");
}

class ObjectStore : public FileStore {
 public:
  ByteSourcePtr open(const Cell& cell) const override {
    const VersionPtr version = versions().last_seen(cell.file);
    if (!version || (cell.stamp && *cell.stamp != stamp_from(*version)))
      throw_object_changed(parse_url(cell.file));
    return std::make_shared<ObjectCell>(cell, version);
  }

  bool is_remote() const override { return true; }

  ByteSourcePtr open_file(const std::string& url) const override {
    const VersionPtr version = versions().current(url);
    if (!version) throw IoError({.file = url}, "no such object", "check the URL");
    return std::make_shared<ObjectCell>(Cell{.file = url, .size = version->size}, version);
  }

  std::optional<FileStamp> stamp(const std::string& url) const override {
    const VersionPtr version = versions().current(url);
    return version ? std::optional(stamp_from(*version)) : std::nullopt;
  }

  /// Faults are left to stamp().
  void will_stamp(const std::vector<std::string>& urls) const override {
    try {
      for_each_waiting(urls.size(), [&](std::uint64_t i) { versions().current(urls[i]); });
    } catch (const Error&) {
      return;
    }
  }

  std::shared_ptr<const void> lease(const std::string& /*url*/, const IoError& /*if_taken*/) const override {
    return nullptr;
  }

  bool can_list() const override { return false; }
  EntryKind kind(const std::string& /*url*/) const override { return EntryKind::kMissing; }
  std::error_code visit(const std::string& folder,
                        const std::function<bool(FolderEntry)>& /*take*/) const override {
    refuse_listing(folder);
  }
  std::vector<std::string> expand(const std::string& pattern) const override { refuse_listing(pattern); }

  std::string join(const std::string& folder, std::string_view name) const override {
    if (name.starts_with('/')) return std::string(name);
    if (is_url(name)) return absolute(name);
    const Url url = parse_url(folder);
    return absolute(url.text() + '/' + (url.is_s3() ? std::string(name) : percent_encoded(name, "/")));
  }
  fs::path absolute(const fs::path& url) const override { return parse_url(url.native()).text(); }
  fs::path real(const fs::path& url) const override { return absolute(url); }
  std::string name_of(const fs::path& url) const override {
    return parse_url(url.native()).is_s3() ? url.filename().native()
                                           : percent_decoded(url.filename().native());
  }
};

}  // namespace

const FileStore& object_store() {
  static const ObjectStore store;
  return store;
}

void look_at_objects_anew() { versions().start_opening(); }

}  // namespace shardwave
