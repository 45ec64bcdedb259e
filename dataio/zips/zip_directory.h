#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "shardwave/dataio/io/byte_source.h"

// The records of a zip or zip64. All functions throw DataError for one that is damaged.
namespace shardwave {

inline constexpr std::uint16_t kZipStored = 0;
inline constexpr std::uint16_t kZipDeflate = 8;
inline constexpr std::uint16_t kZipBzip2 = 12;
inline constexpr std::uint16_t kZipZstd = 93;
inline constexpr std::uint32_t kMaxZipVolumes = 10'000;

/// What the end of a zip says. A split zip has several volumes, and offsets count from the start of one.
struct ZipEnd {
  std::uint32_t volumes = 1;
  std::uint32_t directory_volume = 0;
  std::uint64_t directory_offset = 0;
  std::uint64_t directory_bytes = 0;
};

struct ZipEntry {
  std::string name;
  /// Of its local header, from the start of the first volume.
  std::uint64_t header_offset = 0;
  std::uint64_t stored_size = 0;
  std::uint64_t size = 0;
  std::uint32_t crc = 0;
  std::uint16_t method = kZipStored;
  bool is_encrypted = false;
};

[[noreturn]] void throw_damaged_zip(const std::string& file, std::string_view what);

/// `last` is the only volume, or the last one.
ZipEnd read_zip_end(const ByteSource& last);

/// In the order of the directory. `zip` is all volumes end to end, and `starts` has the offset of each.
std::vector<ZipEntry> read_zip_entries(const ByteSource& zip, const ZipEnd& end,
                                       const std::vector<std::uint64_t>& starts);

/// Where the entry's bytes begin, which takes a read of its local header. They lie within `zip`.
std::uint64_t zip_data_offset(const ByteSource& zip, const ZipEntry& entry);

/// Such as "bzip2".
std::string zip_method_name(std::uint16_t method);

}  // namespace shardwave
