#pragma once

#include <cstdint>
#include <string>

#include "shardwave/dataio/zips/zip_directory.h"

namespace shardwave {

/// A compressed member is held in memory, as far as it has been read.
inline constexpr std::uint64_t kMaxUnpackedMemberBytes = std::uint64_t{4} << 30U;
/// Beyond this size it may be only so many times its packed bytes, so that a tiny zip cannot fill the memory.
inline constexpr std::uint64_t kMaxBytesAtAnyZipRatio = std::uint64_t{256} << 20U;
inline constexpr std::uint64_t kMaxZipRatio = 100;

/// Throws DataError, naming the member by `name`, if it has a password, an unknown method or too many bytes.
void check_zip_member(const ZipEntry& entry, const std::string& name);

/// The content of a member that has passed that check, from the bytes that the zip has for it. A compressed
/// one is unpacked up to the last byte that is read. The CRC is compared once all bytes have been seen
/// together.
ByteSourcePtr open_zip_member(ByteSourcePtr stored, const ZipEntry& entry);

}  // namespace shardwave
