#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <string>

#include "shardwave/dataio/io/byte_source.h"

struct z_stream_s;

namespace shardwave {

bool is_gzip(const ByteSource& source);

/// Inflates a gzip file from start to end, all its members in turn.
class GzipReader {
 public:
  explicit GzipReader(ByteSourcePtr source);

  /// Returns the number of bytes read, which is short only at the end. Throws DataError if the file is
  /// damaged or stops before its last trailer.
  std::size_t read(std::span<std::byte> out);

  std::uint64_t source_bytes_read() const;

 private:
  struct End {
    void operator()(z_stream_s* stream) const noexcept;
  };

  bool refill();

  ByteSourcePtr source_;
  std::unique_ptr<z_stream_s, End> stream_;
  std::string input_;
  std::uint64_t offset_ = 0;
  bool inside_member_ = true;
};

}  // namespace shardwave
