#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "shardwave/dataio/dataset.h"
#include "shardwave/loaders/options/loader_options.h"
#include "shardwave/loaders/options/loader_reports.h"

namespace shardwave {

struct BenchResult {
  /// From making the loader to holding its first batch.
  double first_batch_s = 0;
  /// The rest is measured after a warm-up.
  std::int64_t crops = 0;
  double wall_s = 0;
  double cpu_s = 0;
  double crop_s = 0;
  int sample_rate_hz = 0;
  int channels = 0;
  std::string simd;
  std::vector<std::string> columns;
  /// Without the padding. 0 if no column has a rate.
  double audio_s = 0;
  /// Of the columns' values.
  std::uint64_t bytes = 0;
  LoaderTimings timings;

  double crops_per_second() const { return static_cast<double>(crops) / wall_s; }
};

/// Takes batches as fast as they come for about `duration_s`. Where rows of audio differ in a sample rate or
/// channels that the options leave open, the commonest are taken.
BenchResult bench(const Dataset& dataset, const LoaderOptions& options, double duration_s);

/// What is unset becomes: batches of 16 on one rank, and where there is a column "audio", 1 s crops of that.
LoaderOptions with_bench_defaults(const Dataset& dataset, LoaderOptions options);

/// Whether those defaults suit the dataset. Otherwise only bench_rows() serves without further options.
bool fits_batches(const Dataset& dataset);

}  // namespace shardwave
