#pragma once

#include <cstdint>
#include <filesystem>
#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <unordered_set>
#include <vector>

#include "shardwave/dataio/dataset.h"

namespace shardwave {

/// The text chunk by which a picture is known to be a result of ours.
inline constexpr std::string_view kPngSoftwareText{"Software\0shardwave", 18};

/// The rule for every file that a command writes where the user says: never a source or an input, and
/// otherwise only an earlier result of the same kind, unless it is forced.
class OutputGuard {
 public:
  using OpenSplit = std::function<Dataset(const std::string& split)>;

  explicit OutputGuard(bool force = false) : force_(force) {}

  /// A file, or what is already in a folder.
  void protect(const std::filesystem::path& input);
  /// All files of all splits. They are opened only to decide on a file that would be replaced.
  void protect(const std::string& source, const std::string& split, OpenSplit open);
  void protect(const std::string& source, const OpenOptions& options);

  /// Throws UsageError unless `file` may be written. An earlier result has `signature` near its start, or
  /// without one, the mark that our files with that suffix have.
  void check(const std::filesystem::path& file, std::string_view signature = {}) const;
  /// Throws UsageError if sounds or arrays in `folder` would become rows of a source.
  void check_folder(const std::filesystem::path& folder) const;

 private:
  struct Source {
    std::string path;
    std::string split;
    OpenSplit open;

    /// Checksums of the stamps of its files, once they are known. A file is compared by name only if its own
    /// is there.
    mutable std::optional<std::unordered_set<std::uint64_t>> stamps;

    bool has(const std::filesystem::path& file) const;
  };

  bool force_;
  std::vector<std::filesystem::path> inputs_;
  std::vector<Source> sources_;
};

/// Follows the last byte of an HDF5 file that is a result, where the library does not look.
inline constexpr std::string_view kHdf5ResultMark = "shardwave\n";

}  // namespace shardwave
