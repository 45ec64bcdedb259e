#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "shardwave/dataio/dataset.h"

// For arrays that no loader takes as they are, since their rows differ in type or shape.
namespace shardwave {

struct RowBenchOptions {
  /// Unset: all CPUs.
  std::optional<int> threads;
  /// Empty: read the source directly.
  std::filesystem::path cache_dir;
  std::optional<std::uint64_t> cache_limit;
  Observer observer;
};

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

/// Reads all array columns of rows in a random order, in parallel, for about `duration_s`.
RowBenchResult bench_rows(const Dataset& dataset, const RowBenchOptions& options, double duration_s);

}  // namespace shardwave
