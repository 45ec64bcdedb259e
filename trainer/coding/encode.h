#pragma once

#include "shardwave/sharder/encode/encode.h"

namespace shardwave {

/// encode_with, for codecs of ours too. They run on the device that this process has chosen.
std::uint64_t encode(const std::string& source, const std::filesystem::path& out,
                     const EncodeOptions& options);

}  // namespace shardwave
