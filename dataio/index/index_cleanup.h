#pragma once

#include <fmt/core.h>

#include <cstdint>
#include <filesystem>
#include <string>

// Removes the indexes that nothing can use. Nothing here throws for a file that cannot be read or removed.
namespace shardwave {

/// The files of one index in one folder. Those of one source start alike.
struct Shelf {
  std::filesystem::path folder;
  /// The source's hash and the kind's, with a hyphen between them.
  std::string stem;

  std::filesystem::path index() const { return folder / (stem + ".index"); }
  std::filesystem::path journal() const { return folder / (stem + ".journal"); }
  /// Locked while the index is built. It holds the ShelfLabel.
  std::filesystem::path lock() const { return folder / (stem + ".lock"); }
};

inline std::string shelf_stem(std::uint64_t source, std::uint64_t kind) {
  return fmt::format("{:016x}-{:016x}", source, kind);
}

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
