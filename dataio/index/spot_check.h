#pragma once

#include <cstdint>
#include <functional>

namespace shardwave {

/// Whether `holds` is true for all of [0, count). Of a large count it tries an even sample, unless `all`.
bool spot_check(std::uint64_t count, bool all, const std::function<bool(std::uint64_t)>& holds);

}  // namespace shardwave
