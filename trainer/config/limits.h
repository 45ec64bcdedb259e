#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "shardwave/trainer/config/settings.h"

namespace shardwave {

inline constexpr std::int64_t kMaxThreads = 4096;
inline constexpr std::int64_t kMaxBatch = 1'000'000;
inline constexpr std::int64_t kMaxSteps = 1'000'000'000;
inline constexpr Bounds<double> kSeconds{0.001, 3600};

inline std::optional<int> optional_count(Settings& settings, const std::string& key, std::int64_t most) {
  const std::optional<std::int64_t> value = settings.optional_number<std::int64_t>(key, {1, most});
  return value ? std::optional(static_cast<int>(*value)) : std::nullopt;
}

}  // namespace shardwave
