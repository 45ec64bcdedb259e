#pragma once

#include <cstdint>
#include <filesystem>
#include <map>
#include <string>

#include "shardwave/dataio/core/array.h"
#include "shardwave/dataio/io/file_system.h"

namespace shardwave {

using NamedArrays = std::map<std::string, Array>;

/// What tells a whole file from a damaged one.
struct FileDigest {
  std::uint64_t bytes = 0;
  std::uint64_t checksum = 0;
};

/// Writes and syncs a safetensors file, straight from the arrays' memory.
FileDigest write_safetensors(FileSystem& fs, const std::filesystem::path& path, const NamedArrays& arrays);

/// Fills `arrays` from a file that holds exactly their names, types and shapes; throws DataError otherwise.
void read_safetensors(const std::filesystem::path& path, const NamedArrays& arrays);

}  // namespace shardwave
