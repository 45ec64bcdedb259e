#pragma once

#include <cstdint>
#include <filesystem>
#include <functional>
#include <memory>
#include <string>

#include "shardwave/sharder/encode/encode_options.h"

namespace shardwave {

using OpenOwnCodec = std::function<std::shared_ptr<const RowCodec>(const std::filesystem::path&)>;

/// Writes into `out` an overlay on `source` with the new columns. After a kill or a fault, call it again.
/// Returns the parts that other tasks have yet to write. `open_own` gets the codecs that are not pretrained.
std::uint64_t encode_with(const OpenOwnCodec& open_own, const std::string& source,
                          const std::filesystem::path& out, const EncodeOptions& options);

}  // namespace shardwave
