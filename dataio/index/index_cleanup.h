#pragma once

#include <cstdint>
#include <filesystem>
#include <string>

#include "shardwave/dataio/index/shelf.h"

// Removes the indexes that nothing can use. Nothing here throws for a file that cannot be read or removed.
namespace shardwave {

/// What an index was last used for.
struct ShelfLabel {
  /// Changes when the source is edited or appended to.
  std::uint64_t revision = 0;
  /// The first word of the index's kind.
  std::string family;
  /// Absolute, or relative to the index's folder. Empty for a URL.
  std::string source;

  bool operator==(const ShelfLabel&) const = default;
};

/// `source` is the real file or folder, or a URL.
std::uint64_t revision_of(const std::filesystem::path& source);

/// Writes only if the label differs.
void put_label(const Shelf& shelf, const ShelfLabel& label);

/// After `built` has been built: removes the indexes of its source's earlier revisions that no process has
/// open, and looks at a few others, whose sources may be long gone.
void remove_outdated_indexes(const Shelf& built, const ShelfLabel& label);

}  // namespace shardwave
