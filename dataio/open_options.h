#pragma once

#include <filesystem>
#include <string>

#include "shardwave/dataio/core/progress.h"

namespace shardwave {

struct OpenOptions {
  std::string split = "train";
  /// Where a manifest's relative paths start. Empty: the manifest's folder, else the working directory.
  std::filesystem::path root;
  /// Compare every file with the index. Otherwise a dataset of very many files is checked by a sample.
  bool recheck = false;
  Observer observer;
};

}  // namespace shardwave
