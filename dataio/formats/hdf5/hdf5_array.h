#pragma once

#include <array>
#include <cstdint>
#include <functional>
#include <string>

#include "shardwave/dataio/core/array.h"

namespace shardwave {

/// Decoded chunks that are kept for other rows of one column.
inline constexpr std::uint64_t kChunkCacheBytes = 256U << 20U;

/// The filters that we undo ourselves, outside the library's lock.
enum class ChunkFilter : std::uint8_t { kNone, kDeflate, kShuffle, kFletcher32, kLzf, kZstd, kBlosc };

inline bool compresses(ChunkFilter filter) {
  return filter == ChunkFilter::kDeflate || filter >= ChunkFilter::kLzf;
}

/// In the order in which they were applied, padded with kNone. At most one of them compresses.
using ChunkFilters = std::array<ChunkFilter, 4>;

enum class ArrayLayout : std::uint8_t {
  kContiguous,
  kChunked,
  /// Anything that only libhdf5 can read.
  kOther,
};

/// How the values of an HDF5 array lie in the file.
struct ArrayEncoding {
  DType dtype = DType::kUInt8;
  bool big_endian = false;
  ArrayLayout layout = ArrayLayout::kOther;
  ChunkFilters filters{};
  /// The value, as stored, of all that was never written.
  std::array<std::byte, 16> fill{};
};

struct Hdf5Array {
  std::string key;
  ArrayEncoding encoding;
  Shape shape;
  /// Of a chunked array.
  Shape chunk_shape;
  /// Of a contiguous array.
  std::uint64_t offset = 0;
};

/// What a glance at an array of any type tells.
struct ArrayContents {
  /// An estimate, which leaves out text.
  double bytes = 0;
  /// Its rows are the bytes of audio files.
  bool is_encoded_audio = false;
};

struct FileRange {
  std::uint64_t offset = 0;
  std::uint64_t size = 0;
};

struct ChunkPlace {
  std::uint64_t offset = 0;
  std::uint64_t size = 0;
  /// A set bit means that the filter at that position was not applied.
  std::uint64_t skipped_filters = 0;
};

/// Gets a chunk's number in row-major order, and its place.
using TakeChunk = std::function<void(std::uint64_t, const ChunkPlace&)>;

/// A part of an array: a range along each axis.
struct Box {
  Shape start;
  Shape count;
};

inline std::uint64_t count_values(std::span<const std::int64_t> shape) {
  std::uint64_t count = 1;
  for (const std::int64_t length : shape) count *= length;
  return count;
}

}  // namespace shardwave
