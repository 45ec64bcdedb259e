#pragma once

#include <span>

#include "shardwave/dataio/arrays/stretch.h"

namespace shardwave {

/// RawArray::read() into `out`, which has just the size of its result.
void read_stretch_into(const RawArray& array, const StretchOrAll& stretch, std::span<std::byte> out);

}  // namespace shardwave
