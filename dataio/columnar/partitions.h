#pragma once

#include <map>
#include <string>
#include <vector>

#include "shardwave/dataio/columnar/file_scan.h"

namespace shardwave::columnar {

/// The fields that writers move out of the files and into folders called KEY=VALUE.
class Partitions {
 public:
  /// `names` are the relative paths of all files.
  explicit Partitions(const std::vector<std::string>& names);

  /// Gives each row those of its file's path that it lacks.
  void add_to(FileScan& scan, const std::string& name) const;

 private:
  /// By key: whether all its values are whole numbers, written without leading zeros.
  std::map<std::string, bool> has_numbers_;
};

}  // namespace shardwave::columnar
