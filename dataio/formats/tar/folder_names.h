#pragma once

#include <cstddef>
#include <filesystem>
#include <map>
#include <set>
#include <string>

#include "shardwave/dataio/stores/stores.h"

namespace shardwave {

/// Tells which files exist. A folder that is asked about often is listed, which is one look-up for all.
class FolderNames {
 public:
  bool has(const std::filesystem::path& file) {
    constexpr std::size_t kFewQuestions = 4;
    Folder& folder = folders_[file.parent_path()];
    if (++folder.questions == kFewQuestions && store_of(file.native()).can_list()) {
      folder.is_listed = !store_of(file.native()).visit(file.parent_path(), [&](const FolderEntry& entry) {
        if (entry.kind != EntryKind::kMissing) folder.names.insert(entry.name);
        return true;
      });
    }
    return folder.is_listed ? folder.names.contains(file.filename()) : is_offered(file);
  }

 private:
  struct Folder {
    std::size_t questions = 0;
    bool is_listed = false;
    std::set<std::string> names;
  };
  std::map<std::filesystem::path, Folder> folders_;
};

}  // namespace shardwave
