#pragma once

#include <algorithm>
#include <string>
#include <vector>

#include "shardwave/dataio/core/random.h"
#include "shardwave/dataio/formats/shard/shard_writer.h"
#include "shardwave/sharder/cache/node_cache.h"
#include "support/files.h"
#include "support/watched_storage.h"

namespace shardwave::test {

/// A shard of seeded cells, and a folder to cache them in.
struct CachedCells {
  explicit CachedCells(const std::vector<std::uint64_t>& sizes) {
    ShardWriter writer(real_file_system(), source);
    for (const std::uint64_t size : sizes) {
      std::string& content = contents.emplace_back(size, '\0');
      std::ranges::generate(content, [&] { return static_cast<char>(scramble(++bytes)); });
      cells.push_back({.file = source,
                       .offset = writer.bytes(),
                       .size = size,
                       .checksum = checksum(content),
                       .address = {.column = 1, .cells_before = cells.size(), .bytes_before = bytes - size}});
      writer.append(bytes_of(content).first(size / 3));
      writer.append(bytes_of(content).subspan(size / 3));
      writer.end_row();
    }
    writer.commit();
  }

  CellRange whole(std::size_t i) const { return {cells[i], 0, cells[i].size}; }

  bool reads_whole_cell(const Storage& storage, std::size_t i) const {
    return storage.open(cells[i])->read_text(0, cells[i].size) == contents[i];
  }

  bool reads_some_range(const Storage& storage, std::size_t i, RandomKey key) const {
    const std::uint64_t start = key.below(cells[i].size);
    const std::uint64_t size = 1 + key.with(1).below(cells[i].size - start);
    return storage.open(cells[i])->read_text(start, size) ==
           std::string_view(contents[i]).substr(start, size);
  }

  bool reads_all(const Storage& storage, std::uint64_t seed) const {
    bool right = true;
    for (std::size_t turn = 0; turn < cells.size(); ++turn) {
      const std::size_t i = (turn + seed) % cells.size();
      right = reads_some_range(storage, i, RandomKey(seed).with(i)) && reads_whole_cell(storage, i) && right;
    }
    return right;
  }

  /// As `du --apparent-size` counts.
  std::uint64_t cache_bytes() const {
    std::uint64_t total = 0;
    for (const auto& entry : std::filesystem::recursive_directory_iterator(folder))
      total += stamp_of(entry.path()).value_or(FileStamp{}).size;
    return total;
  }

  TempFolder temp;
  std::filesystem::path source = temp / "source";
  std::filesystem::path folder = temp / "cache";
  WatchedStorage origin;
  std::uint64_t bytes = 0;
  std::vector<std::string> contents;
  std::vector<Cell> cells;
};

}  // namespace shardwave::test
