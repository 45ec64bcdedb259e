#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

// Which of the files that lie among audio belong to which rows, told from names alone. docs/folders.md has
// the rules.
namespace shardwave {

/// Relative to the folder that is the source.
using RelativePaths = std::span<const std::string_view>;

/// With its closing slash, or empty.
inline std::string_view folder_of(std::string_view path) { return path.substr(0, path.rfind('/') + 1); }
inline std::string_view name_in(std::string_view path) { return path.substr(path.rfind('/') + 1); }
/// All but the last suffix of its last part.
std::string_view path_stem(std::string_view path);

/// Whether a file of this name is a side file: one that may say something of the audio.
bool may_hold_labels(std::string_view name);

/// In the order in which they are read. Later ones count for more.
enum class SideTable : std::uint8_t { kSpeakers, kTranscripts, kTwoTranscripts, kKaldi, kMetadata };

struct SideFiles {
  struct Table {
    SideTable kind;
    std::uint64_t side = 0;
  };
  /// A file for one row.
  struct Sidecar {
    std::uint64_t side = 0;
    std::uint64_t row = 0;
    /// For text. Empty for JSON or YAML, which name their own.
    std::string field;
  };

  std::vector<Table> tables;
  /// In the order of the side files.
  std::vector<Sidecar> sidecars;
  /// For each side file.
  std::vector<bool> is_read;
};

/// `sides` are in byte order.
SideFiles match_side_files(RelativePaths rows, RelativePaths sides, bool rows_are_folders);

}  // namespace shardwave
