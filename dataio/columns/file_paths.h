#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <string_view>

#include "shardwave/dataio/columns/file_table.h"

namespace shardwave {

/// Turns the names in a FileTable into whole paths or URLs. It must not outlive what it is made from.
class FilePaths {
 public:
  FilePaths(const std::string& base, bool names_archives) : base_(base), names_archives_(names_archives) {}
  explicit FilePaths(const RowFiles& files) : FilePaths(files.base.native(), files.member_of != nullptr) {}

  std::string of(std::string_view name) const;

  /// Tells the stores of those that are remote that they are about to be stamped.
  void will_stamp(std::uint64_t count, const std::function<std::string_view(std::uint64_t)>& name_of) const;

 private:
  const std::string& base_;
  bool names_archives_;
};

}  // namespace shardwave
