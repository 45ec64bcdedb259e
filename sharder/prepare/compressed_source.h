#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "shardwave/dataio/options/open_options.h"

namespace shardwave {

/// A source of `prepare` that lies in tars in gzip or bzip2, and so can be read only from start to end.
struct CompressedSource {
  enum class Content : std::uint8_t {
    kShards,  ///< Samples, as in WebDataset. They become plain tars.
    kYodas,   ///< The same, with their texts in a folder beside them.
    kTree,    ///< A publisher's folders, which are unpacked.
  };

  std::filesystem::path base;
  /// Relative to `base`, in the order of their rows.
  std::vector<std::string> names;
  /// The files of a folder that lie loose beside its archives and may hold labels, relative to `base`.
  std::vector<std::string> labels;
  Content content = Content::kTree;
  bool is_folder = false;
  /// It is the option `root` that names the archive, for a manifest that lies outside.
  bool is_root = false;
  /// What the user named within the only archive.
  std::string inner;
  /// Changes with the archives, and with the labels beside them.
  std::uint64_t version = 0;
};

/// Nothing unless the source, or else the root, is or leads into a compressed tar, or is a pattern or folder
/// of them.
std::optional<CompressedSource> find_compressed_source(const std::string& source, const OpenOptions& options);

/// "a/b" for "a/b.tar.gz".
std::string without_tar_suffix(const std::string& name);

}  // namespace shardwave
