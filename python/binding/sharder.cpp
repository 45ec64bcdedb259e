#include <fmt/core.h>

#include <algorithm>

#include "bindings.h"
#include "dataset.h"
#include "shardwave/dataio/columns/rate.h"
#include "shardwave/dataio/core/tbb_use.h"
#include "shardwave/dataio/core/threads.h"
#include "shardwave/loaders/options/ranks.h"
#include "shardwave/sharder/add_column.h"
#include "shardwave/sharder/prepare/prepare.h"
#include "shardwave/sharder/stage/stage.h"

namespace shardwave::python {
namespace {

using Path = std::filesystem::path;

OptionTable opening_options(OpenOptions& options) { return without(options_of(options), {"split"}); }

Job start_prepare(const Path& source, const Path& out, nb::handle given,
                  std::optional<std::pair<int, int>> task) {
  const ChannelPtr channel = new_channel();
  PrepareOptions options{.source = {.observer = observer_of(channel)}};
  options.task = task ? Share{task->first, task->second} : task_from_environment();
  int threads = available_cpus();
  read_keywords(options_of(options) + opening_options(options.source) +
                    OptionTable{{options.split, "split", ""}, {threads, "threads", "", {.least = 1}}},
                given);
  return Job({channel}, [=](const Job::OnCaller&) -> Job::Result {
    const auto pack = [&] { return prepare(source, out, options); };
    return [result = run_on_threads(std::min(threads, available_cpus()), pack)]() -> nb::object {
      const nb::dict splits;
      for (const PreparedSplit& split : result.splits)
        splits[text_to_python(split.name)] = nb::make_tuple(split.rows, split.seconds, split.bytes);
      return nb::make_tuple(splits, result.rejected, result.clipped_samples, result.was_up_to_date,
                            result.unfinished_parts);
    };
  });
}

Job start_stage(const Path& source, const Path& folder, nb::handle given) {
  const ChannelPtr channel = new_channel();
  StageOptions options{.source = {.observer = observer_of(channel)}};
  NodeOptions node;
  read_keywords(options_of(options) + options_of(node) + opening_options(options.source), given);
  options.node = node.share();
  return Job({channel}, [=](const Job::OnCaller&) -> Job::Result {
    return [result = stage(source, folder, options)]() -> nb::object {
      const nb::dict splits;
      for (const StagedSplit& split : result.splits)
        splits[text_to_python(split.name)] = nb::make_tuple(split.rows, split.whole_rows, split.first_row);
      return nb::make_tuple(splits, result.node.index, result.node.count, result.was_reused);
    };
  });
}

Share rank_or_array_task() {
  const Ranks ranks = ranks_from_any_launcher();
  return ranks.world_size > 1 ? Share{ranks.rank, ranks.world_size} : task_from_environment();
}

/// The job's helper is called with a split, its first row and a count, and returns a list of arrays.
Job start_add_column(const Path& source, const Path& out, nb::handle given) {
  const ChannelPtr channel = new_channel();
  AddColumnOptions options{.source = {.observer = observer_of(channel)}};
  std::string rate;
  std::optional<int> rank;
  std::optional<int> world_size;
  const OptionTable own{{options.name, "name", ""},
                        {options.made_by, "made_by", ""},
                        {rate, "rate", ""},
                        {options.time_axis, "time_axis", ""},
                        {options.batch_rows, "batch_rows", ""},
                        {options.shard_rows, "shard_rows", ""},
                        {rank, "rank", ""},
                        {world_size, "world_size", ""}};
  read_keywords(own + opening_options(options.source), given);
  options.rate = parse_rate(rate);
  if (!rate.empty() && !options.rate)
    throw UsageError({}, fmt::format("rate cannot be {}", rate), "write it like 50 or '44100/2048'");
  const std::optional<Share> task = given_share(rank, "rank", world_size, "world_size");
  options.task = task ? *task : rank_or_array_task();
  return Job({channel}, [=](const Job::OnCaller& on_caller) -> Job::Result {
    const auto make = [&](const Dataset& split, std::uint64_t first, std::uint64_t count) {
      std::vector<Array> values;
      on_caller([&](nb::handle helper) {
        for (const nb::handle parts : helper(OpenDataset{split, channel}, first, count))
          values.push_back(array_from_python(parts));
      });
      return values;
    };
    return [left = add_column(source, out, options, make)]() -> nb::object { return nb::int_(left); };
  });
}

}  // namespace

void bind_sharder(nb::module_& module) {
  using namespace nb::literals;
  module.def("prepare", start_prepare, "source"_a, "out"_a, "options"_a, "task"_a.none());
  module.def("stage", start_stage);
  module.def("add_column", start_add_column);
}

}  // namespace shardwave::python
