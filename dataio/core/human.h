#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "shardwave/dataio/core/byte_size.h"
#include "shardwave/dataio/core/json_fwd.h"

namespace shardwave {

/// "3.2 s", "25.1 min" or "960 h".
std::string human_seconds(double seconds);
/// "1 row", "2 rows".
std::string counted(std::uint64_t count, std::string_view noun);
/// "(3000, 128)", with "*" for a length that is null.
std::string human_shape(const Json& shape);

}  // namespace shardwave
