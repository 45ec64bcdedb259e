#pragma once

#include <cstdint>

#include "shardwave/trainer/config/settings.h"

namespace shardwave {

inline constexpr std::int64_t kMaxThreads = 4096;
inline constexpr std::int64_t kMaxBatch = 1'000'000;
inline constexpr std::int64_t kMaxSteps = 1'000'000'000;
inline constexpr Bounds<double> kSeconds{0.001, 3600};

}  // namespace shardwave
