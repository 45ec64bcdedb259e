#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "shardwave/dataio/io/byte_source.h"

namespace shardwave {

/// A run of bytes in a file, which may be deflated and have a CRC-32, as the members of a zip do.
struct Extent {
  std::uint64_t offset = 0;
  std::uint64_t stored_size = 0;
  /// After inflating.
  std::uint64_t size = 0;
  std::uint32_t crc = 0;
  std::uint16_t has_crc = 0;
  std::uint16_t deflated = 0;

  static Extent plain(std::uint64_t offset, std::uint64_t size) { return {offset, size, size}; }
};

struct ZipMember {
  std::string name;
  Extent extent;
};

/// Whether a file that starts with `head` is a zip.
bool is_zip(std::string_view head);

/// The files in a zip or zip64, in the order of its directory. Throws DataError if it is damaged, encrypted,
/// or compressed otherwise than by deflate.
std::vector<ZipMember> list_zip(const ByteSource& zip);

/// Fills `out`, which has the extent's size. Throws DataError if the bytes do not match their CRC.
void read_extent(const ByteSource& file, const Extent& extent, std::span<std::byte> out);

/// For reading a member's header: no CRC is checked, and each read inflates from the start.
ByteSourcePtr peek_at(ByteSourcePtr file, const Extent& extent);

}  // namespace shardwave
