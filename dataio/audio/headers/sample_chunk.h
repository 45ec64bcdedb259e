#pragma once

#include <cstdint>
#include <string>

#include "shardwave/dataio/audio/headers/chunks.h"
#include "shardwave/dataio/io/byte_source.h"

// WAV, AIFF and their like state the size of their samples, and often wrongly: a recorder was stopped before
// it wrote the size, a program wrote to a pipe, or it miscounted.
namespace shardwave {

/// What a header says of the samples.
struct SampleChunk {
  ChunkStyle style;
  std::uint64_t offset = 0;
  std::uint64_t stated_bytes = 0;
  /// Of one frame, or one packet of a codec.
  std::uint64_t block_bytes = 1;
  /// Where in a block the most significant byte of its first sample lies.
  std::uint64_t top_byte = 0;
  /// Where the header says that the whole file ends. 0 if it does not.
  std::uint64_t stated_file_end = 0;
  /// The place of the size, which takes ChunkStyle::size_bytes, and how much it counts besides the samples.
  std::uint64_t size_offset = 0;
  std::uint64_t size_excess = 0;
};

struct SampleExtent {
  std::uint64_t bytes = 0;
  /// Empty if the header is right.
  std::string blemish;
};

/// The samples that are really there, without the chunks, tags and padding after them. Throws DataError if
/// the file is cut short.
SampleExtent measure_samples(const ByteSource& source, const SampleChunk& chunk);

/// Whether `size` is what programs put in a header when they write to a pipe.
bool is_placeholder_size(std::uint64_t size);

}  // namespace shardwave
