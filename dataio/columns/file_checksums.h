#pragma once

#include <cstdint>
#include <stop_token>

#include "shardwave/dataio/columns/file_table.h"

// Stored formats depend on all of these checksums.
namespace shardwave {

/// For the checksum of a file's content. An object store sends so many in any case.
inline constexpr std::uint64_t kMostBytesReadWhole = 1U << 17U;
/// For that of a column's files. So much is read in seconds.
inline constexpr std::uint64_t kMostBytesUnsampled = 1U << 29U;

std::uint64_t checksum_of_all(const ByteSource& bytes);

/// The checksum of all `bytes` if there are at most `most_bytes`, and else of five short blocks that are
/// spread evenly from their start to their end.
std::uint64_t spread_checksum(const ByteSource& bytes, std::uint64_t most_bytes);

inline std::uint64_t sampled_checksum(const ByteSource& file) {
  return spread_checksum(file, kMostBytesReadWhole);
}

/// Of all files, damaged ones too, so it takes no scan: of all their bytes up to kMostBytesUnsampled, and
/// else of the sampled_checksum() of each. Processes share the work, and an index keeps the result.
std::uint64_t checksum_of_listed(const FileTable& table, const Observer& observer);

/// Whether that may take so long that it should be begun ahead.
bool is_slow_to_checksum(const FileTable& table);
/// Does some of that work, on a few threads, until none is left or it is told to stop.
void help_to_checksum(const FileTable& table, const std::stop_token& stop);

}  // namespace shardwave
