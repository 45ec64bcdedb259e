#pragma once

#include <cstdint>
#include <filesystem>
#include <functional>
#include <memory>
#include <optional>

#include "shardwave/dataio/io/file.h"

namespace shardwave {

/// The bytes of one cell on their way to a shard. Those of a long recording go to a file without a name.
class Spool {
 public:
  explicit Spool(std::filesystem::path folder) : folder_(std::move(folder)) {}

  const std::filesystem::path& folder() const { return folder_; }
  std::uint64_t size() const { return size_; }
  /// Where the final size is known, this saves moving the bytes as they grow.
  void reserve(std::uint64_t bytes);
  void append(Bytes bytes) { write_at(size(), bytes); }
  /// `offset` is at most size().
  void write_at(std::uint64_t offset, Bytes bytes);
  void for_each_chunk(const std::function<void(Bytes)>& take) const;

 private:
  std::filesystem::path folder_;
  std::uint64_t size_ = 0;
  std::shared_ptr<std::byte> memory_;
  std::uint64_t capacity_ = 0;
  std::optional<File> file_;
};

}  // namespace shardwave
