#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "shardwave/dataio/io/byte_source.h"
#include "shardwave/dataio/io/file.h"

namespace shardwave {

/// A cell's place if all cells of its column were laid end to end. A cache files it by this.
struct CellAddress {
  std::uint64_t column = 0;  ///< Differs between columns whose cells lie differently.
  std::uint64_t cells_before = 0;
  std::uint64_t bytes_before = 0;
};

/// The unit in which part of a cell can be verified.
inline constexpr std::uint64_t kPieceBytes = 1U << 14U;

/// The stored bytes behind a value: a whole audio file, say, or one row's range of a shard.
struct Cell {
  std::string file;
  std::uint64_t offset = 0;
  std::uint64_t size = 0;
  std::optional<FileStamp> stamp;         ///< Of `file` when it was indexed, for data read in place.
  std::optional<std::uint64_t> checksum;  ///< Of these bytes, for prepared data.
  CellAddress address;

  /// If so, its file holds a uint64 for each piece right after it: the piece's checksum XOR the cell's.
  bool has_piece_checksums() const { return checksum && size > kPieceBytes; }
};

struct CellRange {
  Cell cell;
  std::uint64_t offset = 0;
  std::uint64_t size = 0;
};

/// Throws DataError unless `cell` has no checksum or `actual` is it.
void verify(const Cell& cell, std::uint64_t actual);

/// Where the bytes of cells come from: the files themselves, or a cache in front of them. Thread-safe.
class Storage {
 public:
  virtual ~Storage() = default;
  /// The result must not outlive this Storage.
  virtual ByteSourcePtr open(const Cell& cell) const = 0;
};

inline void will_read_cell(const Cell& cell, const Storage& storage) {
  storage.open(cell)->will_read(0, cell.size);
}

/// Reads local files and keeps the latest ones open. A read of a whole cell is checked against its checksum.
const Storage& local_storage();

}  // namespace shardwave
