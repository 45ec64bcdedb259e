#pragma once

#include "shardwave/dataio/io/storage.h"
#include "shardwave/dataio/remote/ranges.h"

namespace shardwave {

/// What all stores behind URLs do alike.
class UrlStore : public FileStore {
 public:
  bool is_remote() const final { return true; }
  std::shared_ptr<const void> lease(const std::string& /*url*/, const IoError& /*if_taken*/) const final {
    return nullptr;
  }
  /// Lists only the folders that the pattern leads through.
  std::vector<std::string> expand(const std::string& pattern) const final;
  std::string join(const std::string& folder, std::string_view name) const final;
  std::filesystem::path absolute(const std::filesystem::path& url) const final;
  std::filesystem::path real(const std::filesystem::path& url) const final { return absolute(url); }
  std::string name_of(const std::filesystem::path& url) const final;
};

/// For a folder in a bucket whose visit() has failed.
[[noreturn]] void throw_unlistable(const std::string& folder);

/// Reads a cell of that version, and no other.
ByteSourcePtr open_object_cell(Cell cell, std::shared_ptr<const ObjectVersion> version);

}  // namespace shardwave
