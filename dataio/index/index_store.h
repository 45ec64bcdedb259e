#pragma once

#include <cstdint>
#include <filesystem>
#include <functional>
#include <string>

#include "shardwave/dataio/index/index.h"
#include "shardwave/dataio/index/index_cleanup.h"
#include "shardwave/dataio/index/index_writer.h"
#include "shardwave/dataio/options/open_options.h"

namespace shardwave {

struct IndexRequest {
  /// The file or folder that the index describes.
  std::filesystem::path source;
  /// Tells this index from others of that source: its layout with a version, and the options that shape it.
  /// It holds no absolute path, or a shared index would serve only one mount point.
  std::string kind;
  /// A stored index serves only if it was built from the same `inputs` and, where given, `is_current` agrees.
  std::uint64_t inputs = 0;
  std::function<bool(const Index&)> is_current;
  /// Writes the sections and returns the summary, an object.
  std::function<Json(IndexWriter&)> build;
};

/// Opens the stored index, or builds and stores it. Of several processes, one builds while the others wait.
/// Where the index folder cannot be written, the index lasts for this process only. docs/indexing.md has
/// more.
IndexPtr open_index(const IndexRequest& request, const OpenOptions& options);

/// The stored index that open_index() would give. Null if it would have to build one.
IndexPtr find_index(IndexRequest request, const OpenOptions& options);

/// Where open_index() would build an index.
struct Workplace {
  /// Without a folder if the user has none.
  Shelf shelf;
  /// The shared shelf beside the user's own, or the other way round. Its journal may save work too.
  Shelf other;
  ShelfLabel label;
};
Workplace workplace_of(const IndexRequest& request, const OpenOptions& options);

/// $SHARDWAVE_INDEX_DIR, else shardwave/index in the user's cache folder. Empty if the user has none.
std::filesystem::path index_folder();

/// The real path of the folder that is `source` or holds it. Paths that an index keeps are relative to it.
std::filesystem::path home_of(const std::filesystem::path& source);

}  // namespace shardwave
