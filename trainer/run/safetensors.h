#pragma once

#include <cstdint>
#include <filesystem>
#include <map>
#include <string>
#include <vector>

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
FileDigest write_safetensors(FileSystem& fs, const std::filesystem::path& path, const NamedArrays& arrays,
                             const std::map<std::string, std::string>& metadata = {});
/// The same, and it appears whole or not at all.
FileDigest publish_safetensors(FileSystem& fs, const std::filesystem::path& path, const NamedArrays& arrays,
                               const std::map<std::string, std::string>& metadata = {});

/// By its first bytes.
bool is_safetensors(const std::filesystem::path& path);

class SafetensorsFile {
 public:
  /// Reads and checks the header. Throws DataError.
  explicit SafetensorsFile(const std::filesystem::path& path);

  std::vector<std::string> names() const;
  const std::map<std::string, std::string>& metadata() const { return metadata_; }

  /// `name` is one of names().
  Array read(const std::string& name) const;
  /// Throws DataError unless the file holds exactly their names, types and shapes.
  void fill(const NamedArrays& arrays) const;

 private:
  struct Entry {
    DType dtype = DType::kUInt8;
    Shape shape;
    std::uint64_t offset = 0;
  };

  File file_;
  std::map<std::string, Entry> entries_;
  std::map<std::string, std::string> metadata_;
};

inline void read_safetensors(const std::filesystem::path& path, const NamedArrays& arrays) {
  SafetensorsFile(path).fill(arrays);
}

}  // namespace shardwave
