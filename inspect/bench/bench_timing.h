#pragma once

#include <fmt/core.h>

#include <chrono>
#include <ctime>

#include "shardwave/dataio/core/error.h"

namespace shardwave {

/// CPU time is that of the whole process.
class Stopwatch {
 public:
  double wall_s() const {
    return std::chrono::duration<double>(std::chrono::steady_clock::now() - wall_).count();
  }
  double cpu_s() const { return static_cast<double>(std::clock() - cpu_) / CLOCKS_PER_SEC; }

 private:
  std::chrono::steady_clock::time_point wall_ = std::chrono::steady_clock::now();
  std::clock_t cpu_ = std::clock();
};

inline void check_bench_duration(double duration_s) {
  if (!(duration_s > 0 && duration_s < 1e9)) {
    throw UsageError({}, fmt::format("a benchmark cannot last {} seconds", duration_s),
                     "choose a positive " + option("duration"));
  }
}

}  // namespace shardwave
