#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "shardwave/dataio/io/byte_source.h"

// libsndfile and FFmpeg believe the size that a header states, so they are shown the true one.
namespace shardwave {

struct SizePatch {
  /// Both are empty if the header is right.
  std::string stored;
  std::string blemish;
};

/// For WAV, W64, AIFF, AU and CAF. Empty for other files, and if no samples are found. Throws DataError if
/// the file is cut short.
std::optional<SizePatch> find_size_patch(const ByteSource& source);

/// `source` as it would be with a right header.
ByteSourcePtr with_size_patch(ByteSourcePtr source, std::string_view stored);

}  // namespace shardwave
