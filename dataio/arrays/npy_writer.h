#pragma once

#include <filesystem>

#include "shardwave/dataio/core/array.h"

namespace shardwave {

/// Writes a .npy file atomically. numpy has no bfloat16, so that is widened to float32, which loses nothing.
void write_npy(const std::filesystem::path& path, const Array& array);

}  // namespace shardwave
