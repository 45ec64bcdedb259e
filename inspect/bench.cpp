#include "shardwave/inspect/bench.h"

#include <fmt/core.h>

#include <algorithm>
#include <atomic>
#include <chrono>
#include <cmath>
#include <ctime>
#include <future>

#include "shardwave/dataio/audio/polyphase_kernel.h"
#include "shardwave/dataio/core/permutation.h"
#include "shardwave/dataio/core/threads.h"
#include "shardwave/loaders/loader.h"
#include "shardwave/sharder/cache/node_cache.h"

namespace shardwave {
namespace {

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

void check_duration(double duration_s) {
  if (!(duration_s > 0 && duration_s < 1e9)) {
    throw UsageError({}, fmt::format("a benchmark cannot last {} seconds", duration_s),
                     "choose a positive --duration");
  }
}

bool has_audio(const Dataset& dataset) { return std::ranges::count(dataset.column_names(), "audio") > 0; }

LoaderOptions with_commonest_form(const Dataset& dataset, LoaderOptions options) {
  const auto choose = [](std::optional<int>& option, const std::map<int, std::uint64_t>& rows_with) {
    if (!option && rows_with.size() > 1)
      option = std::ranges::max_element(rows_with, {}, [](const auto& entry) { return entry.second; })->first;
  };
  for (const std::string& name : options.columns) {
    if (const auto* audio = dynamic_cast<const AudioColumn*>(&dataset.column(name))) {
      choose(options.sample_rate, audio->summary().sample_rates_hz);
      choose(options.channels, audio->summary().channels);
    }
  }
  return options;
}

/// The column by which seconds are counted, and its rate in the batch; 0 if there is none.
std::pair<std::string, double> timed_column_of(const Dataset& dataset, const BenchResult& result,
                                               const LoaderOptions& options) {
  std::pair<std::string, double> timed;
  for (const std::string& name : result.columns) {
    const auto* arrays = dynamic_cast<const ArrayColumn*>(&dataset.column(name));
    if (arrays == nullptr) return {name, result.sample_rate_hz};
    if (timed.second > 0 || std::ranges::count(options.whole_columns, name) > 0) continue;
    timed = {name, arrays->summary().rate.value_or(Rate{}).hz()};
  }
  // A waveform stands in for audio.
  return result.sample_rate_hz > 0 ? std::pair<std::string, double>("waveform", result.sample_rate_hz)
                                   : timed;
}

LoaderTimings since(const LoaderTimings& before, LoaderTimings now) {
  for (const auto count : {&LoaderTimings::batches, &LoaderTimings::rows, &LoaderTimings::substitutions})
    now.*count -= before.*count;
  for (const auto time : {&LoaderTimings::fetch_s, &LoaderTimings::read_s, &LoaderTimings::decode_s,
                          &LoaderTimings::augment_s, &LoaderTimings::convert_s, &LoaderTimings::wait_s}) {
    now.*time -= before.*time;
  }
  now.source_bytes -= before.source_bytes;
  return now;
}

/// Threads that take turns through shuffled epochs.
class RowReaders {
 public:
  RowReaders(std::vector<const ArrayColumn*> columns, std::uint64_t rows, const Storage& storage)
      : columns_(std::move(columns)), rows_(rows), storage_(storage) {}

  /// Each thread reads one row at least.
  void run(double duration_s, RowBenchResult& result) {
    const Stopwatch run;
    std::vector<std::future<Tally>> readers(result.threads);
    for (auto& reader : readers)
      reader = std::async(std::launch::async, [&] { return read_until(run, duration_s); });
    result.rows = 0;
    result.bytes = 0;
    for (auto& reader : readers) {
      const Tally tally = reader.get();
      result.rows += tally.rows;
      result.bytes += tally.bytes;
    }
    result.wall_s = run.wall_s();
    result.cpu_s = run.cpu_s();
  }

 private:
  struct Tally {
    std::uint64_t rows = 0;
    std::uint64_t bytes = 0;
  };

  Tally read_until(const Stopwatch& run, double duration_s) {
    Tally tally;
    for (; tally.rows == 0 || run.wall_s() < duration_s; ++tally.rows) {
      const std::uint64_t position = next_++;
      const std::uint64_t row = permute(position % rows_, rows_, RandomKey(position / rows_));
      for (const ArrayColumn* column : columns_)
        tally.bytes += naming_row(row, [&] { return column->read(row, storage_); }).bytes().size();
    }
    return tally;
  }

  std::vector<const ArrayColumn*> columns_;
  std::uint64_t rows_;
  const Storage& storage_;
  std::atomic<std::uint64_t> next_ = 0;
};

}  // namespace

RowBenchResult bench_rows(const Dataset& dataset, const RowBenchOptions& options, double duration_s) {
  constexpr int kMostThreads = 1024;
  check_duration(duration_s);
  if (options.cache_limit && options.cache_dir.empty())
    throw UsageError({}, "--cache-limit needs --cache-dir", "add that, or leave it out");
  RowBenchResult result{.threads = options.threads.value_or(std::min(available_cpus(), kMostThreads))};
  if (result.threads < 1 || result.threads > kMostThreads) {
    throw UsageError({}, fmt::format("--threads cannot be {}", result.threads),
                     fmt::format("choose from 1 to {}", kMostThreads));
  }
  std::vector<const ArrayColumn*> columns;
  for (const std::string& name : dataset.column_names()) {
    if (const auto* arrays = dynamic_cast<const ArrayColumn*>(&dataset.column(name))) {
      arrays->require_readable();
      columns.push_back(arrays);
      result.columns.push_back(name);
    }
  }
  if (columns.empty() || dataset.rows() == 0)
    throw UsageError({.file = dataset.source()}, "has neither audio nor arrays to read",
                     "choose another source or split");
  std::optional<NodeCache> cache;
  if (!options.cache_dir.empty())
    cache.emplace(options.cache_dir, local_storage(), CacheOptions{options.cache_limit, options.observer});
  RowReaders readers(std::move(columns), dataset.rows(), cache ? *cache : local_storage());
  readers.run(duration_s / 10, result);
  readers.run(duration_s, result);
  return result;
}

LoaderOptions with_bench_defaults(const Dataset& dataset, LoaderOptions options) {
  const bool has_budget = options.batch_seconds || options.global_batch_seconds;
  if (!has_budget && !options.global_batch_size) options.batch_size = options.batch_size.value_or(16);
  options.rank = options.rank.value_or(0);
  options.world_size = options.world_size.value_or(1);
  if (options.columns.empty() && has_audio(dataset)) options.columns = {"audio"};
  if (std::ranges::count(options.columns, "audio") > 0 && !has_budget && !options.frames)
    options.seconds = options.seconds.value_or(1);
  return options;
}

bool fits_batches(const Dataset& dataset) {
  return has_audio(dataset) || std::ranges::all_of(dataset.column_names(), [&](const std::string& name) {
           const auto* arrays = dynamic_cast<const ArrayColumn*>(&dataset.column(name));
           return arrays == nullptr || (arrays->summary().dtype && arrays->summary().has_one_shape());
         });
}

BenchResult bench(const Dataset& dataset, const LoaderOptions& options, double duration_s) {
  check_duration(duration_s);
  const Stopwatch start_up;
  Loader loader(dataset, with_commonest_form(dataset, options));
  const Batch first = loader.next_endless();
  BenchResult result{.first_batch_s = start_up.wall_s(),
                     .sample_rate_hz = loader.sample_rate(),
                     .channels = loader.channels(),
                     .simd = std::string(simd_level())};
  for (const std::string& name : dataset.column_names()) {
    if (first.arrays.contains(name) && first.arrays.contains(name + "_length"))
      result.columns.push_back(name);
  }
  const auto [timed, rate_hz] = timed_column_of(dataset, result, options);
  // Batches that were made ahead must not count.
  const Stopwatch warm_up;
  while (loader.step() <= options.prefetch_batches || warm_up.wall_s() < duration_s / 10)
    loader.next_endless();

  const LoaderTimings before = loader.timings();
  const Stopwatch run;
  const auto whole_seconds = static_cast<std::uint64_t>(std::ceil(duration_s));
  std::int64_t padded_samples = 0;
  while (result.wall_s < duration_s) {
    const Batch batch = loader.next_endless();
    result.crops += batch.size;
    for (const std::string& name : result.columns) result.bytes += batch[name].bytes().size();
    if (rate_hz > 0) {
      for (const std::int64_t frames : batch[timed + "_length"].values<std::int64_t>())
        result.audio_s += static_cast<double>(frames) / rate_hz;
      padded_samples +=
          static_cast<std::int64_t>(batch[timed].bytes().size() / size_of(batch[timed].dtype()));
    }
    result.wall_s = run.wall_s();
    options.observer.progress({"measuring", "s", static_cast<std::uint64_t>(result.wall_s), whole_seconds});
  }
  result.cpu_s = run.cpu_s();
  result.timings = since(before, loader.timings());
  for (const std::string& name : options.columns) {
    if (first.texts.contains(name)) result.columns.push_back(name);
  }
  if (result.channels > 0)
    result.crop_s =
        static_cast<double>(padded_samples) / static_cast<double>(result.crops * result.channels) / rate_hz;
  return result;
}

}  // namespace shardwave
