#include <fmt/core.h>
#include <tbb/task_arena.h>

#include <algorithm>

#include "bindings.h"
#include "dataset.h"
#include "shardwave/dataio/columns/rate.h"
#include "shardwave/dataio/core/byte_size.h"
#include "shardwave/dataio/core/threads.h"
#include "shardwave/loaders/options/ranks.h"
#include "shardwave/sharder/add_column.h"
#include "shardwave/sharder/prepare/prepare.h"
#include "shardwave/sharder/stage/stage.h"

namespace shardwave::python {
namespace {

using Path = std::filesystem::path;

std::optional<Share> take_share(Keywords& keywords, const char* index_name, const char* count_name) {
  const std::optional<int> count = keywords.take<int>(count_name);
  std::optional<int> index = keywords.take<int>(index_name);
  if (count == 1 && !index) index = 0;
  if (count.has_value() != index.has_value()) {
    throw UsageError({}, fmt::format("only one of {} and {} is given", index_name, count_name),
                     "give both, or neither to take the launcher's");
  }
  return count ? std::optional(Share{*index, *count}) : std::nullopt;
}

PrepareOptions take_prepare_options(Keywords& keywords, const ChannelPtr& channel) {
  PrepareOptions options{.source = take_open_options(keywords, channel),
                         .audio = take_audio_target(keywords)};
  keywords.take("split", options.split);
  keywords.take("columns", options.columns);
  keywords.take("where", options.where);
  keywords.take("exclude", options.exclude);
  keywords.take("min_seconds", options.min_seconds);
  keywords.take("max_seconds", options.max_seconds);
  keywords.take("dedupe", options.dedupe);
  keywords.take("segment_seconds", options.segment_seconds);
  keywords.take("whole_columns", options.whole_columns);
  keywords.take("keep_tail", options.keep_tail);
  keywords.take("silence_db", options.silence_db);
  keywords.take("peak_db", options.peak_db);
  keywords.take("loudness_lufs", options.loudness_lufs);
  keywords.take("shuffle_seed", options.shuffle_seed);
  keywords.take("val_fraction", options.val_fraction);
  keywords.take("group_field", options.group_field);
  if (const auto name = keywords.take<std::string>("encoding")) options.encoding = parse_encoding(*name);
  if (const auto size = keywords.take<std::string>("shard_bytes"))
    options.shard_bytes = parse_bytes(*size, "shard_bytes");
  keywords.take("skip_bad_rows", options.skip_bad_rows);
  keywords.take("append", options.append);
  const auto task = keywords.take<std::pair<int, int>>("task");
  options.task = task ? Share{task->first, task->second} : task_from_environment();
  return options;
}

Job start_prepare(const Path& source, const Path& out, nb::dict given) {
  const ChannelPtr channel = new_channel();
  Keywords keywords(std::move(given));
  const PrepareOptions options = take_prepare_options(keywords, channel);
  const int threads = keywords.take<int>("threads").value_or(available_cpus());
  keywords.refuse_others();
  if (threads < 1) throw UsageError({}, fmt::format("threads cannot be {}", threads), "choose 1 or more");
  return Job({channel}, [=](const Job::OnCaller&) -> Job::Result {
    tbb::task_arena arena(std::min(threads, available_cpus()));
    return [result = arena.execute([&] { return prepare(source, out, options); })]() -> nb::object {
      const nb::dict splits;
      for (const PreparedSplit& split : result.splits)
        splits[text_to_python(split.name)] = nb::make_tuple(split.rows, split.seconds, split.bytes);
      return nb::make_tuple(splits, result.rejected, result.clipped_samples, result.was_up_to_date,
                            result.unfinished_parts);
    };
  });
}

Job start_stage(const Path& source, const Path& folder, nb::dict given) {
  const ChannelPtr channel = new_channel();
  Keywords keywords(std::move(given));
  StageOptions options{.source = take_open_options(keywords, channel),
                       .node = take_share(keywords, "node_rank", "nodes")};
  keywords.take("columns", options.columns);
  keywords.take("shuffle_seed", options.shuffle_seed);
  keywords.take("replace", options.replace);
  keywords.take("timeout_seconds", options.timeout_s);
  keywords.refuse_others();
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
Job start_add_column(const Path& source, const Path& out, nb::dict given) {
  const ChannelPtr channel = new_channel();
  Keywords keywords(std::move(given));
  AddColumnOptions options{.source = take_open_options(keywords, channel)};
  keywords.take("name", options.name);
  keywords.take("made_by", options.made_by);
  if (const auto rate = keywords.take<std::string>("rate")) {
    options.rate = parse_rate(*rate);
    if (!options.rate)
      throw UsageError({}, fmt::format("rate cannot be {}", *rate), "write it like 50 or '44100/2048'");
  }
  keywords.take("time_axis", options.time_axis);
  keywords.take("batch_rows", options.batch_rows);
  keywords.take("shard_rows", options.shard_rows);
  const std::optional<Share> task = take_share(keywords, "rank", "world_size");
  options.task = task ? *task : rank_or_array_task();
  keywords.refuse_others();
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
  module.def("prepare", start_prepare);
  module.def("stage", start_stage);
  module.def("add_column", start_add_column);
}

}  // namespace shardwave::python
