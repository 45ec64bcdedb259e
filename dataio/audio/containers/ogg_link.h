#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string_view>

#include "shardwave/dataio/audio/samples/backend.h"

// An Ogg file is a chain of links, nearly always just one. Each has its own headers.
namespace shardwave {

struct OggLinkScan {
  BackendScan audio;
  std::optional<std::uint64_t> next_link;
};

/// Empty if the link at `offset` has no stream of Vorbis, Opus or FLAC.
std::optional<OggLinkScan> scan_ogg_link(const ByteSource& source, std::uint64_t offset);

std::unique_ptr<AudioDecoder> open_ogg_link(const ByteSourcePtr& source, const AudioFormat& format,
                                            std::string_view hints);

}  // namespace shardwave
