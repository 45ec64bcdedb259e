#include "shardwave/dataio/index/spot_check.h"

#include <algorithm>
#include <atomic>

#include "shardwave/dataio/core/waiting_work.h"

namespace shardwave {

bool spot_check(std::uint64_t count, bool all, const std::function<bool(std::uint64_t)>& holds) {
  constexpr std::uint64_t kSample = 10'000;
  const std::uint64_t checks = all ? count : std::min(count, kSample);
  std::atomic<bool> passed = true;
  for_each_waiting(checks, [&](std::uint64_t i) {
    if (passed && !holds(checks == count ? i : i * (count - 1) / (checks - 1))) passed = false;
  });
  return passed;
}

}  // namespace shardwave
