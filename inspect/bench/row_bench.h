#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "shardwave/loaders/options/loader_options.h"

// For arrays that no loader takes as they are, since their rows differ in type or shape.
namespace shardwave {

struct RowBenchResult {
  std::vector<std::string> columns;
  int threads = 0;
  /// The rest is measured after a warm-up.
  std::uint64_t rows = 0;
  /// Of the decoded values.
  std::uint64_t bytes = 0;
  double wall_s = 0;
  double cpu_s = 0;
};

/// Reads all array columns of rows in a random order, in parallel, for about `duration_s`. Of the options,
/// it takes the threads and the cache.
RowBenchResult bench_rows(const Dataset& dataset, LoaderOptions options, double duration_s);

}  // namespace shardwave
