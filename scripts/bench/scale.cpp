// A job of 1,024 ranks on 128 nodes, over sparse files with up to a billion rows of 16 kB.
// Usage: scale_bench NEW_FOLDER [start|plan|fetch|all] [ROWS]
// ROWS (1e7) is the most for the sources that need an index, and about how many rows each plan follows.
// It takes about five minutes and 5 GB, on a file system that allows files of 16 TB.

#include <fmt/core.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <chrono>
#include <cmath>
#include <cstdlib>
#include <numeric>

#include "scale/sparse_data.h"
#include "shardwave/dataio/core/byte_size.h"
#include "shardwave/dataio/io/cell_source.h"
#include "shardwave/dataio/io/folders.h"
#include "shardwave/loaders/fetch/fetch_planner.h"

namespace shardwave::test {
namespace {

namespace fs = std::filesystem;
using Clock = std::chrono::steady_clock;
using Seconds = std::chrono::duration<double>;

constexpr int kNodeRanks = 8;
constexpr int kNodes = kRanks / kNodeRanks;
constexpr std::int64_t kNodeSlots = kSlots / kNodes;
constexpr std::uint64_t kBillion = 1'000'000'000;
constexpr std::uint64_t kCacheBytes = 2 * kBillion;

/// So that no measurement inherits the memory of another.
void in_new_process(const std::function<void()>& work) {
  std::fflush(stdout);
  const pid_t child = ::fork();
  if (child == 0) {
    work();
    std::fflush(stdout);
    std::_Exit(0);
  }
  int status = 1;
  ::waitpid(child, &status, 0);
  if (status != 0) throw std::runtime_error("a measurement failed");
}

/// The heap, the stacks and the page tables. Mapped indexes are shared by the node.
double private_megabytes() {
  std::ifstream status("/proc/self/status");
  double kibibytes = 0;
  for (std::string line; std::getline(status, line);) {
    if (line.starts_with("RssAnon:") || line.starts_with("VmPTE:"))
      kibibytes += std::stod(line.substr(line.find(':') + 1));
  }
  return kibibytes * 1024 / 1e6;
}

void measure_start(const WorkloadKind& kind, const SparseData& data) {
  Workload workload = kind.make(data);
  workload.options.cache_dir = data.folder / "cache";
  workload.options.cache_limit = kCacheBytes;
  const auto seconds_to_first_batch = [&] {
    remove_tree(workload.options.cache_dir);
    const Clock::time_point start = Clock::now();
    Loader loader = workload.open(kRanks - 1);
    loader.next_endless();
    return Seconds(Clock::now() - start).count();
  };
  fmt::print("{:18}{:8.0e}", kind.name, static_cast<double>(data.rows));
  in_new_process([&] { fmt::print("{:14.2f}", seconds_to_first_batch()); });
  in_new_process([&] {
    double best = HUGE_VAL;
    for (int round = 0; round < 5; ++round) best = std::min(best, seconds_to_first_batch());
    fmt::print("{:12.1f}", 1000 * best);
  });
  in_new_process([&] {
    Loader loader = workload.open(kRanks - 1);
    for (int step = 0; step < 300; ++step) loader.next_endless();
    fmt::print("{:13.1f}\n", private_megabytes());
  });
}

void measure_starts(const fs::path& scratch, std::uint64_t most_indexed) {
  fmt::print("One rank, with an empty cache; its memory after 300 batches\n");
  fmt::print("{:18}{:>8}{:>14}{:>12}{:>13}\n", "source", "rows", "first use, s", "start, ms", "private, MB");
  std::vector<WorkloadKind> kinds(kWorkloadKinds.begin(), kWorkloadKinds.end());
  kinds.push_back({"4000_shards", true, [](const SparseData& data) { return data.shards(4000); }});
  for (const WorkloadKind& kind : kinds) {
    for (std::uint64_t rows = 100'000; rows <= (kind.has_index ? most_indexed : kBillion); rows *= 10) {
      measure_start(kind, {scratch / "data", rows});
      for (const char* name : {"data", "indexes"}) remove_tree(scratch / name);
    }
  }
}

/// Notes the rows that are announced, and reads nothing.
class RowNotes : public Storage {
 public:
  explicit RowNotes(std::vector<std::uint64_t>& rows) : rows_(rows) {}
  ByteSourcePtr open(const Cell& cell) const override {
    rows_.push_back(cell.address.cells_before);
    return std::make_shared<Unread>(cell);
  }

 private:
  class Unread : public CellSource {
   public:
    explicit Unread(const Cell& cell) : CellSource(cell) {}

   private:
    void read_within(std::uint64_t /*offset*/, std::span<std::byte> /*out*/) const override {
      throw std::logic_error("planning has read a row");
    }
  };
  std::vector<std::uint64_t>& rows_;
};

/// The rows that the loaders of a node ask a cache with room for all of them to fetch, each once.
std::vector<std::uint64_t> rows_fetched_by(int node, const Workload& workload, std::int64_t steps) {
  const Dataset dataset(workload.sources[0]);
  std::vector<std::uint64_t> rows;
  const RowNotes notes(rows);
  LoaderOptions options = workload.options;
  for (int rank = node * kNodeRanks; rank < (node + 1) * kNodeRanks; ++rank) {
    options.rank = rank;
    const LoaderSettings settings = resolve_settings({{dataset}}, options);
    const BatchForm form = batch_form_of(settings);
    const RowFields fields(settings);
    const Sampler sampler(settings, fresh_choices(settings), no_changes(settings.weights));
    const StepPlanner reads{settings, form, fields, sampler};
    const Demand demand(settings, form, sampler);
    FetchPlanner planner(reads, demand.plan_for_cache(demand.share_bytes()));
    for (std::int64_t step = 0; step < steps; ++step) {
      for (const FetchTask& task : planner(step)) task.announce(notes);
    }
  }
  std::ranges::sort(rows);
  rows.erase(std::ranges::unique(rows).begin(), rows.end());
  return rows;
}

void measure_plan(const SparseData& data, int nodes, std::int64_t steps) {
  const Workload workload = data.memmap();
  const auto all_rows = static_cast<double>(data.rows);
  const double fair_rows = std::min(all_rows / kNodes, static_cast<double>(steps * kNodeSlots));
  std::vector<double> fetched;
  double most_if_sorted = 0;
  for (int i = 1; i <= nodes; ++i) {
    const std::vector<std::uint64_t> rows = rows_fetched_by((i * kNodes / nodes) - 1, workload, steps);
    fetched.push_back(static_cast<double>(rows.size()) / fair_rows);
    most_if_sorted =
        std::max(most_if_sorted, 2 * std::accumulate(rows.begin(), rows.end(), 0.0) / all_rows / fair_rows);
  }
  const CacheSizes sizes = workload.open(0).cache_sizes();
  fmt::print("{:6.0e}{:7}{:8}{:>10}{:>13}{:>13}{:9.4f} to {:.4f}{:11.3f}\n", all_rows, nodes, steps,
             human_bytes(data.rows * data.row_bytes() / kNodes), human_bytes(sizes.least),
             human_bytes(sizes.whole_share), std::ranges::min(fetched), std::ranges::max(fetched),
             most_if_sorted);
  remove_tree(data.folder);
}

void measure_plans(const fs::path& scratch, std::uint64_t rows_followed) {
  fmt::print(
      "\nWhat nodes plan to fetch in two epochs, or in the first steps, over their fair share of that.\n");
  fmt::print("Sorted: the most if the rows' sizes rose evenly from nothing to twice the mean\n");
  fmt::print("{:>6}{:>7}{:>8}{:>10}{:>13}{:>13}{:>19}{:>11}\n", "rows", "nodes", "steps", "share",
             "least limit", "whole limit", "fetched", "sorted");
  for (std::uint64_t rows = 100'000; rows <= kBillion; rows *= 10) {
    const auto nodes = static_cast<int>(std::clamp<std::uint64_t>(kNodes * rows_followed / rows, 1, kNodes));
    measure_plan({scratch / "data", rows}, nodes, 2 * (static_cast<std::int64_t>(rows) / kSlots));
  }
  measure_plan({scratch / "data", kBillion}, kNodes, static_cast<std::int64_t>(rows_followed) / kSlots);
}

void measure_fetch(const SparseData& data, std::uint64_t limit, std::int64_t steps) {
  Workload workload = data.memmap();
  workload.options.cache_dir = data.folder / "cache";
  workload.options.cache_limit = limit;
  std::vector<Loader> ranks;
  for (int rank = kRanks - kNodeRanks; rank < kRanks; ++rank) ranks.push_back(workload.open(rank));
  steps = std::min(steps, ranks[0].steps_per_epoch());
  fmt::print("{:6.0e}{:>10}{:>10}{:8}", static_cast<double>(data.rows),
             human_bytes(data.rows * data.row_bytes() / kNodes), human_bytes(limit), steps);
  std::uint64_t before = 0;
  for (int period = 0; period < 3; ++period) {
    for (std::int64_t step = 0; step < steps; ++step) {
      for (Loader& rank : ranks) rank.next_endless();
    }
    std::uint64_t bytes = 0;
    for (const Loader& rank : ranks) bytes += rank.timings().source_bytes;
    fmt::print("{:8.3f}", static_cast<double>(bytes - before) /
                              static_cast<double>(steps * kNodeSlots * data.row_bytes()));
    before = bytes;
  }
  fmt::print("\n");
  ranks.clear();
  remove_tree(data.folder);
}

void measure_fetches(const fs::path& scratch) {
  fmt::print(
      "\nWhat the loaders of a node read from the source through one cache, over the bytes delivered\n");
  fmt::print("{:>6}{:>10}{:>10}{:>8}{:>8}{:>8}{:>8}\n", "rows", "share", "limit", "steps", "first", "second",
             "third");
  constexpr std::int64_t kMostSteps = 1300;
  measure_fetch({scratch / "data", 10'000'000}, kCacheBytes, kMostSteps);
  measure_fetch({scratch / "data", 10'000'000}, kCacheBytes / 3, kMostSteps);
  measure_fetch({scratch / "data", kBillion}, kCacheBytes, kMostSteps);
}

void run(const std::vector<std::string>& arguments) {
  const std::string part = arguments.size() > 1 ? arguments[1] : "all";
  if (arguments.empty() || (part != "start" && part != "plan" && part != "fetch" && part != "all"))
    throw std::invalid_argument("usage: scale_bench NEW_FOLDER [start|plan|fetch|all] [ROWS]");
  const fs::path scratch = fs::absolute(arguments[0]);
  const auto rows =
      static_cast<std::uint64_t>(std::clamp(arguments.size() > 2 ? std::stod(arguments[2]) : 1e7, 1e5, 1e9));
  if (!fs::create_directory(scratch)) throw UsageError({.file = scratch}, "exists", "name a new folder");
  ::setenv("SHARDWAVE_INDEX_DIR", (scratch / "indexes").c_str(), 1);
  ::setenv("LOCAL_WORLD_SIZE", std::to_string(kNodeRanks).c_str(), 1);
  if (part == "start" || part == "all") measure_starts(scratch, rows);
  if (part == "plan" || part == "all") measure_plans(scratch, rows);
  if (part == "fetch" || part == "all") measure_fetches(scratch);
  remove_tree(scratch);
}

}  // namespace
}  // namespace shardwave::test

int main(int argc, char** argv) {
  std::setvbuf(stdout, nullptr, _IOLBF, BUFSIZ);
  try {
    shardwave::test::run({argv + 1, argv + argc});
    return 0;
  } catch (const std::exception& error) {
    std::fprintf(stderr, "%s\n", error.what());
    return 1;
  }
}
