#pragma once

#include <cstdint>
#include <filesystem>
#include <map>
#include <span>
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

struct TensorForm {
  DType dtype = DType::kUInt8;
  Shape shape;
};

/// The metadata with which a part says, as JSON, the whole shapes of the tensors of which it has a run.
inline constexpr const char* kWholeShapes = "shapes";

class SafetensorsFile {
 public:
  /// Reads and checks the header. Throws DataError.
  explicit SafetensorsFile(const std::filesystem::path& path);
  /// One file, or parts in which a tensor's flattened values follow each other.
  static SafetensorsFile joined(const std::vector<std::filesystem::path>& parts);

  /// Of the first part.
  const std::string& path() const { return file_.path(); }
  std::vector<std::string> names() const;
  const std::map<std::string, std::string>& metadata() const { return metadata_; }

  /// `name` is one of names().
  Array read(const std::string& name) const;
  /// Throws DataError unless the file holds exactly these tensors.
  void require(const std::map<std::string, TensorForm>& forms) const;
  /// The same, and reads them.
  void fill(const NamedArrays& arrays) const;

 private:
  struct Run {
    /// Empty for `file_`. The others are not kept open, as there may be thousands.
    std::filesystem::path part;
    std::uint64_t offset = 0;
    std::uint64_t bytes = 0;
  };

  struct Entry {
    TensorForm form;
    std::vector<Run> runs;
  };

  void take_whole_shapes();
  void read_into(const Entry& entry, std::span<std::byte> out) const;

  File file_;
  std::map<std::string, Entry> entries_;
  std::map<std::string, std::string> metadata_;
};

}  // namespace shardwave
