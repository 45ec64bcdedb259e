#pragma once

#include <filesystem>

namespace shardwave {

class TrainedCodec;

/// The codec at `path`, which this process reads and checks only once. A run that is still training thus
/// gives the same weights for as long as this one lasts.
TrainedCodec shared_codec(const std::filesystem::path& path);

/// Leaves the GPU's memory to training, until each is used again.
void take_shared_codecs_off_device();

/// Frees those that nobody else holds.
void forget_shared_codecs();

}  // namespace shardwave
