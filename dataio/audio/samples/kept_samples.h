#pragma once

#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "shardwave/dataio/audio/samples/decoder.h"

// Some decoders cannot start midway, nor be given the state that they would have there. Their samples are
// decoded once and kept with the scan, so that a late crop costs no more than an early one.
namespace shardwave {

/// A crop may have to decode so much ahead of itself before keeping the samples is worth the room.
inline constexpr double kLongestRunUpS = 10;

/// All of `decoder`'s samples, exactly. Empty if they would take too much room for a file of `file_bytes`.
std::optional<std::string> keep_samples(AudioDecoder& decoder, std::uint64_t file_bytes);

/// `kept` outlives the decoder.
std::unique_ptr<AudioDecoder> open_kept_samples(const AudioFormat& format, std::string_view kept);

}  // namespace shardwave
