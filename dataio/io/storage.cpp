#include "shardwave/dataio/io/storage.h"

#include <fmt/core.h>

namespace shardwave {

void verify(const Cell& cell, std::uint64_t actual) {
  if (cell.checksum && *cell.checksum != actual) {
    throw DataError(
        {.file = cell.file},
        fmt::format("bytes {} to {} do not match their checksum", cell.offset, cell.offset + cell.size),
        "the file is damaged, so copy it again or prepare the dataset anew");
  }
}

void throw_changed_after_indexing(const std::string& path) {
  throw IoError({.file = path}, "changed after it was indexed",
                "run `shardwave index` on the dataset and start again");
}

std::vector<FolderEntry> FileStore::list(const std::string& folder) const {
  std::vector<FolderEntry> entries;
  const std::error_code failure = visit(folder, [&](FolderEntry entry) {
    entries.push_back(std::move(entry));
    return true;
  });
  if (failure) throw_system_error(folder, "list the folder", failure.value());
  return entries;
}

}  // namespace shardwave
