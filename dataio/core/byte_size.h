#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace shardwave {

/// "24.1 MB", in powers of 1000.
std::string human_bytes(std::uint64_t bytes);

/// Reads "500000", "1.5GB", "200 G" or "64MiB". Throws UsageError, which says that `what` was wrong.
std::uint64_t parse_bytes(std::string_view text, std::string_view what);

}  // namespace shardwave
