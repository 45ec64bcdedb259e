#pragma once

#include <string_view>

#include "shardwave/dataio/core/error.h"
#include "shardwave/dataio/core/json_fwd.h"

// Both throw DataError, at `place`, for text of another form.
namespace shardwave {

double seconds_in_cell(std::string_view cell, const Place& place);

/// The fields of a line of `segments`. `rest` is "RECORDING START END", and may have a channel too.
Json segment_in(std::string_view id, std::string_view rest, const Place& place);

}  // namespace shardwave
