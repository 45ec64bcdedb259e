#include "shardwave/dataio/io/stamp_checks.h"

#include "shardwave/dataio/core/error.h"

namespace shardwave {

FileStamp existing_stamp(const std::string& path) {
  if (const std::optional<FileStamp> stamp = settled_stamp_of(path)) return *stamp;
  throw IoError({.file = path}, "no such file", "check the path");
}

void check_unchanged_while_indexing(const std::string& path, const FileStamp& stamp) {
  if (stamp_of(path) == stamp) return;
  throw IoError({.file = path}, "changed while it was being indexed",
                "wait until it is written, and start again");
}

void throw_changed_after_indexing(const std::string& path) {
  throw IoError({.file = path}, "changed after it was indexed",
                "run `shardwave index` on the dataset and start again");
}

}  // namespace shardwave
