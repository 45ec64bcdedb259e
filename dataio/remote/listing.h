#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "shardwave/dataio/io/storage.h"

namespace shardwave {

/// An object or a folder, as a server lists it.
struct ListedEntry {
  bool is_folder = false;
  std::uint64_t size = 0;
  /// Differs between the versions of an object.
  std::string tag;
  bool operator==(const ListedEntry&) const = default;
};

struct ListedPath {
  std::string path;
  ListedEntry entry;
  bool operator==(const ListedPath&) const = default;
};

/// The entries of one folder, by their names.
using Listing = std::map<std::string, ListedEntry, std::less<>>;
/// Listings by their folders' paths. The top folder has the empty one.
using ListedTree = std::map<std::string, Listing, std::less<>>;

/// Adds the folders on its way too. A path that ends in a slash only says that its folder exists. A folder
/// hides an object of the same name, which is how some tools mark one.
void add_to_tree(ListedTree& tree, const ListedPath& listed);

/// For a time it has a negative hash of the tag.
FileStamp stamp_of_object(std::uint64_t size, std::string_view tag);
/// Changes when an entry is added or removed, like that of a folder on a disk.
FileStamp stamp_of_listing(const Listing& listing);

/// In the order of their names.
std::vector<FolderEntry> entries_in(const Listing& listing);

}  // namespace shardwave
