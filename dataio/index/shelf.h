#pragma once

#include <fmt/core.h>

#include <cstdint>
#include <filesystem>
#include <string>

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

}  // namespace shardwave
