#pragma once

#include <memory>

#include "shardwave/dataio/formats/hdf5/hdf5_file.h"
#include "shardwave/dataio/formats/hdf5/hdf5_index.h"
#include "shardwave/dataio/index/index_writer.h"
#include "shardwave/dataio/io/storage.h"

namespace shardwave {

/// Notes in an index where the bytes of arrays lie, so that they can be read without libhdf5.
class ArrayTableWriter {
 public:
  ArrayTableWriter(IndexWriter& writer, const Hdf5File& file, std::uint64_t file_bytes);

  /// Returns the array's number. `by_row`: it is read one position of its first axis at a time.
  std::uint64_t add(const Hdf5Array& array, bool by_row);
  /// The index's summary must hold this under "arrays".
  Json summary() const;

 private:
  void add_chunk(const Hdf5Array& array, std::uint64_t number, const ChunkPlace& place, std::uint64_t cells);

  IndexWriter& writer_;
  const Hdf5File& file_;
  std::uint64_t file_bytes_;
  std::uint64_t arrays_ = 0;
  std::uint64_t chunks_ = 0;
  std::uint64_t cells_ = 0;
  std::uint64_t bytes_ = 0;
  std::uint64_t largest_chunk_bytes_ = 1;
  RunningChecksum identity_;
  /// Those counts as the identity has them.
  struct {
    std::uint64_t chunks = 0;
    std::uint64_t cells = 0;
    std::uint64_t bytes = 0;
  } identified_;
};

/// The arrays that an ArrayTableWriter noted. Thread-safe.
class ArrayTable {
 public:
  explicit ArrayTable(const Hdf5Index& index);
  ArrayTable(const ArrayTable&) = delete;
  ArrayTable& operator=(const ArrayTable&) = delete;
  ~ArrayTable();

  /// `box` lies within the array. The result has the shape `box.count`.
  Array read(std::uint64_t array, const Box& box, const Storage& storage) const;
  /// `out` has just the size of that result.
  void read_into(std::uint64_t array, const Box& box, const Storage& storage, std::span<std::byte> out) const;
  void will_read(std::uint64_t array, const Box& box, const Storage& storage) const;

  DType dtype(std::uint64_t array) const;
  std::uint64_t identity() const;
  std::uint64_t stored_bytes() const;

 private:
  class Reader;
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace shardwave
