#include "shardwave/dataio/remote/listing.h"

#include "shardwave/dataio/core/checksum.h"

namespace shardwave {
namespace {

std::int64_t as_negative_time(std::uint64_t hash) { return -1 - static_cast<std::int64_t>(hash >> 1U); }

}  // namespace

void add_to_tree(ListedTree& tree, const ListedPath& listed) {
  const std::string& path = listed.path;
  Listing* folder = &tree[""];
  std::size_t start = 0;
  for (std::size_t slash = path.find('/'); slash != std::string::npos; slash = path.find('/', start)) {
    (*folder)[path.substr(start, slash - start)] = {.is_folder = true};
    // No URL leads into a folder without a name, so its entry is all that is kept of it.
    if (slash == start) return;
    folder = &tree[path.substr(0, slash)];
    start = slash + 1;
  }
  if (start < path.size()) folder->try_emplace(path.substr(start), listed.entry);
}

FileStamp stamp_of_object(std::uint64_t size, std::string_view tag) {
  return {.size = size, .modified_ns = as_negative_time(checksum(tag))};
}

FileStamp stamp_of_listing(const Listing& listing) {
  std::uint64_t hash = 0;
  for (const auto& [name, entry] : listing) hash = checksum(name, hash + (entry.is_folder ? 1 : 0));
  return {.modified_ns = as_negative_time(hash)};
}

std::vector<FolderEntry> entries_in(const Listing& listing) {
  std::vector<FolderEntry> entries;
  entries.reserve(listing.size());
  for (const auto& [name, entry] : listing)
    entries.push_back({name, entry.is_folder ? EntryKind::kFolder : EntryKind::kFile});
  return entries;
}

}  // namespace shardwave
