#pragma once

#include <optional>
#include <vector>

#include "shardwave/dataio/io/byte_source.h"

// When the picture and the other sound tracks play beside the stream with the index `own`. Their packets are
// neither parsed nor decoded.
namespace shardwave {

/// Empty if none of them is among the first packets. Without `own`, only pictures count.
std::optional<double> start_of_other_streams(const ByteSource& source, std::optional<int> own);

/// Of all their packets, sorted. It reads the whole file.
std::vector<double> times_of_other_streams(const ByteSource& source, int own);

}  // namespace shardwave
