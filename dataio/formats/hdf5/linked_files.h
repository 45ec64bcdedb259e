#pragma once

#include <map>
#include <string>

#include "shardwave/dataio/index/index.h"
#include "shardwave/dataio/index/index_writer.h"

// The other files on which what is learnt from an HDF5 file depends.
namespace shardwave {

/// While it lives, it notes each file that this thread has libhdf5 look for, found or not.
class LinkedFiles {
 public:
  explicit LinkedFiles(std::string main_file);
  LinkedFiles(const LinkedFiles&) = delete;
  LinkedFiles& operator=(const LinkedFiles&) = delete;
  ~LinkedFiles();

  static void note(const std::string& path);

  void write(IndexWriter& writer) const;
  /// Whether all that write() put into the index are as they were.
  static bool are_unchanged(const Index& index, const std::string& main_file);

 private:
  std::string main_file_;
  std::map<std::string, FileStamp> stamps_;
  LinkedFiles* outer_;
};

}  // namespace shardwave
