#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "shardwave/dataio/io/byte_source.h"

// Names for the files that are refused, from their first bytes.
namespace shardwave {

/// Throws DataError for what is often met in place of audio, such as a Git LFS pointer or a playlist.
void refuse_known_impostors(const ByteSource& source);

/// Throws DataError if the header of an AIFF, AU, W64, SPHERE or AVI file promises more than is there.
/// libsndfile and FFmpeg would take it for a shorter file. If only a few bytes lack, it returns that blemish.
std::string refuse_if_cut_short(const ByteSource& source);

/// Throws the DataError for a file that no backend has taken.
[[noreturn]] void refuse_unrecognised(const ByteSource& source);

/// The name of the file's format, if it is a common one that only FFmpeg reads.
std::optional<std::string_view> ffmpeg_format_name(const ByteSource& source);

}  // namespace shardwave
