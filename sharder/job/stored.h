#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "shardwave/dataio/core/json.h"
#include "shardwave/dataio/io/byte_source.h"
#include "shardwave/dataio/io/file.h"
#include "shardwave/dataio/stores/stores.h"

// Reading back the files that a job wrote.
namespace shardwave {

inline std::string stored_text(const std::filesystem::path& path) {
  const ByteSourcePtr file = open_file(path);
  return file->read_text(0, file->size());
}

inline Json stored_json(const std::filesystem::path& path) { return parse_json(stored_text(path), path); }

/// Null if there is no such file, or an empty one.
inline Json stored_json_or_null(const std::filesystem::path& path) {
  return stamp_of(path).value_or(FileStamp{}).size == 0 ? Json() : stored_json(path);
}

/// Without a `count`, all from `first` on.
template <class Record>
std::vector<Record> stored_records(const std::filesystem::path& path, std::uint64_t first = 0,
                                   std::optional<std::uint64_t> count = {}) {
  const ByteSourcePtr file = open_file(path);
  std::vector<Record> records(count.value_or((file->size() / sizeof(Record)) - first));
  file->read(first * sizeof(Record), std::as_writable_bytes(std::span(records)));
  return records;
}

}  // namespace shardwave
