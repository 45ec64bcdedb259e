#include "shardwave/inspect/bench/row_bench.h"

#include <atomic>
#include <future>
#include <utility>

#include "shardwave/dataio/core/permutation.h"
#include "shardwave/dataio/core/threads.h"
#include "shardwave/dataio/options/given_options.h"
#include "shardwave/inspect/bench/bench_timing.h"
#include "shardwave/sharder/cache/node_cache.h"

namespace shardwave {
namespace {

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

RowBenchResult bench_rows(const Dataset& dataset, LoaderOptions options, double duration_s) {
  check_bench_duration(duration_s);
  GivenOptions(options_of(options), default_loader_options()).needs("cache_limit", {"cache_dir"});
  RowBenchResult result{.threads = options.threads.value_or(available_cpus())};
  std::vector<const ArrayColumn*> columns;
  for (const std::string& name : dataset.column_names()) {
    if (const auto* arrays = dataset.column(name).as_arrays()) {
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

}  // namespace shardwave
