#pragma once

#include <string>
#include <string_view>

#include "shardwave/dataio/dataset.h"

// A transcript holds a row's words, and so fits no part of the row. A caption or a label fits any.
namespace shardwave {

bool names_a_transcript(std::string_view name);
bool holds_a_transcript(const Dataset& dataset, const std::string& name, const TextColumn& column);

}  // namespace shardwave
