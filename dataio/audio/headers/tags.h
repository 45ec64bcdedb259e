#pragma once

#include <cstdint>
#include <string_view>

#include "shardwave/dataio/io/byte_source.h"

// Taggers put ID3 and APE tags around any kind of audio file. Cover art in them can look like audio.
namespace shardwave {

/// Enough of a tag to tell its size.
inline constexpr std::uint64_t kTagHeadBytes = 32;

/// The size of the tag with which `head` starts, or 0.
std::uint64_t tag_bytes(std::string_view head);

/// The offset of the first byte after the ID3v2 tags at the start. It may pass the end of a damaged file.
std::uint64_t after_leading_tags(const ByteSource& source);

/// The offset at which the ID3v1 and APE tags at the end begin.
std::uint64_t before_trailing_tags(const ByteSource& source);

}  // namespace shardwave
