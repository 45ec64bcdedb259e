#include "shardwave/dataio/index/long_listings.h"

#include <string>

#include "shardwave/dataio/remote/object_store.h"
#include "shardwave/dataio/stores/stores.h"

namespace shardwave {

bool needs_more_listing(const WatchedFiles& files, std::uint64_t position, std::uint64_t pages) {
  if (files.role != WatchedFiles::Role::kFolders) return false;
  const std::string path = files.path_of(position);
  return &store_of(path) == &bucket_store() && lists_on_after(path, pages);
}

}  // namespace shardwave
