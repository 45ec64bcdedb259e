#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>
#include <string_view>
#include <unordered_map>

#include "shardwave/dataio/index/index.h"

namespace shardwave {

/// Results of slow scans, kept as they come, so that a killed or outdated index build does not repeat them.
class Journal {
 public:
  /// Reads what earlier runs left, up to the first torn entry. With an empty `path` it keeps nothing.
  explicit Journal(const std::filesystem::path& path);

  /// Looks among the entries of earlier runs. Thread-safe.
  std::optional<std::string> find(std::uint64_t key) const;
  /// One thread at a time.
  void add(std::uint64_t key, std::string_view value);

 private:
  std::optional<File> file_;
  std::uint64_t size_ = 0;
  std::unordered_map<std::uint64_t, TextRef> earlier_;
};

}  // namespace shardwave
