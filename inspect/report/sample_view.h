#pragma once

#include <cstdint>
#include <string>

#include "shardwave/dataio/dataset.h"
#include "shardwave/inspect/report/html.h"

namespace shardwave {

/// One value on a page: text, an array's picture, or the start of audio with a player. For a value that
/// cannot be read, its fault.
Html sample_view(const Dataset& dataset, std::uint64_t row, const std::string& column);

/// So much of a text as suits a page.
std::string shortened(const std::string& text);

}  // namespace shardwave
