#pragma once

#include <cstdint>
#include <future>
#include <map>
#include <memory>
#include <mutex>
#include <string>
#include <unordered_map>
#include <unordered_set>
#include <utility>

#include "shardwave/dataio/remote/bucket_folders.h"
#include "shardwave/dataio/remote/ranges.h"

namespace shardwave {

/// Null for a missing object.
using VersionPtr = std::shared_ptr<const ObjectVersion>;

/// What a process has learnt of objects, from listings and by asking for each. Thread-safe.
class KnownVersions {
 public:
  void start_opening();

  /// Those of the latest opening, for use with `url`.
  std::shared_ptr<BucketFolders> folders(const Url& url);

  /// As of the latest opening.
  VersionPtr current(const Url& url);
  /// The same, for one who has no use for the version but its stamp. Many of these lead to a listing.
  VersionPtr glance_at(const Url& url);
  /// As when it was last looked up, whatever other sources were opened since.
  VersionPtr last_seen(const std::string& text);

  /// A read has found another version, so this opening no longer relies on what it knew of the object.
  void doubt(const Url& url);

 private:
  struct Known {
    std::uint64_t opening = 0;
    VersionPtr version;
  };

  VersionPtr look_up(const Url& url, bool is_a_glance);
  VersionPtr ask(const Url& url, std::unique_lock<std::mutex>& lock);

  std::mutex mutex_;
  std::uint64_t opening_ = 1;
  std::shared_ptr<BucketFolders> folders_ = std::make_shared<BucketFolders>();
  std::unordered_map<std::string, Known> known_;
  std::map<std::pair<std::uint64_t, std::string>, std::shared_future<VersionPtr>> asked_;
  std::unordered_set<std::string> met_origins_;
  std::unordered_set<std::string> doubted_;
};

}  // namespace shardwave
