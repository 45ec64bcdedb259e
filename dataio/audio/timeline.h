#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <string_view>

#include "shardwave/dataio/audio/samples/decoder.h"
#include "shardwave/dataio/audio/samples/splices.h"
#include "shardwave/dataio/io/byte_source.h"

namespace shardwave {

/// Where the decoded frames play, with silence between them.
struct Timeline {
  /// Silence included.
  std::int64_t frames = 0;
  /// Empty if the frames play just as they are decoded.
  std::string stored;
};

/// Throws DataError if the splices ask for more silence than the limit.
Timeline lay_out_timeline(const ByteSource& source, const AudioFormat& decoded,
                          std::span<const Splice> splices);

/// The frames that the decoder behind a stored timeline has.
std::int64_t decoded_frames_of(std::string_view timeline);

/// `decoded` as it plays, which lasts `frames`. `timeline` outlives the result.
std::unique_ptr<AudioDecoder> on_timeline(std::unique_ptr<AudioDecoder> decoded, std::int64_t frames,
                                          std::string_view timeline);

}  // namespace shardwave
