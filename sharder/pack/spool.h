#pragma once

#include <cstdint>
#include <filesystem>
#include <functional>
#include <optional>
#include <string>

#include "shardwave/dataio/io/file.h"

namespace shardwave {

/// The bytes of one cell on their way to a shard. Those of a long recording go to a file without a name.
class Spool {
 public:
  explicit Spool(std::filesystem::path folder) : folder_(std::move(folder)) {}

  std::uint64_t size() const { return file_ ? file_size_ : memory_.size(); }
  void append(Bytes bytes) { write_at(size(), bytes); }
  /// `offset` is at most size().
  void write_at(std::uint64_t offset, Bytes bytes);
  void for_each_chunk(const std::function<void(Bytes)>& take) const;

 private:
  std::filesystem::path folder_;
  std::string memory_;
  std::optional<File> file_;
  std::uint64_t file_size_ = 0;
};

}  // namespace shardwave
