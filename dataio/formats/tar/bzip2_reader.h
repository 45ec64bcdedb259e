#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <string>

#include "shardwave/dataio/io/byte_source.h"

namespace shardwave {

bool is_bzip2(const ByteSource& source);

/// Decompresses a bzip2 file from start to end, all its streams in turn.
class Bzip2Reader {
 public:
  explicit Bzip2Reader(ByteSourcePtr source);

  /// Returns the number of bytes read, which is short only at the end. Throws DataError if the file is
  /// damaged or stops within a stream.
  std::size_t read(std::span<std::byte> out);

  std::uint64_t source_bytes_read() const { return offset_ - (input_.size() - used_); }

 private:
  class Stream;

  ByteSourcePtr source_;
  /// Null between streams.
  std::shared_ptr<Stream> stream_;
  std::string input_;
  std::size_t used_ = 0;
  std::uint64_t offset_ = 0;
};

}  // namespace shardwave
