#pragma once

#include <filesystem>

namespace shardwave {

class TrainedCodec;

/// The codec at `path`, which this process reads and checks only once. A run that is still training thus
/// gives the same weights for as long as this one lasts.
TrainedCodec shared_codec(const std::filesystem::path& path);

/// Frees those that nobody else holds.
void forget_shared_codecs();

}  // namespace shardwave
