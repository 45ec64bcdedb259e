#include "shardwave/inspect/statistics/statistics.h"

#include <fmt/core.h>

#include "shardwave/dataio/channel_statistics.h"
#include "shardwave/dataio/core/json.h"
#include "shardwave/dataio/core/ordered_map.h"
#include "shardwave/inspect/rows/row_reading.h"
#include "shardwave/inspect/rows/sound.h"
#include "shardwave/inspect/statistics/tallies.h"

namespace shardwave {
namespace {

template <class Tally, class Kind>
Json measure(const Dataset& dataset, const std::string& name, const Kind& column, const RowSample& rows,
             const Observer& observer) {
  struct Part {
    Tally tally;
    RowTally bad;
  };
  const std::uint64_t grain = rows_per_task(dataset.rows(), column.stored_bytes());
  const auto end_of = [&](std::uint64_t task) { return std::min(rows.size(), (task + 1) * grain); };
  Part whole;
  ordered_for((rows.size() + grain - 1) / grain, 1,
              [&](std::uint64_t task) {
                Part part;
                for (std::uint64_t i = task * grain; i < end_of(task); ++i) {
                  try {
                    naming_row(rows[i], [&] { part.tally.add(column, rows[i]); });
                  } catch (const DataError&) {
                    part.bad.add(rows[i]);
                  }
                }
                return part;
              },
              [&](std::uint64_t task, const Part& part) {
                whole.tally.merge(part.tally);
                if (whole.bad.count == 0) whole.bad.first = part.bad.first;
                whole.bad.count += part.bad.count;
                observer.progress({"measuring", "rows", end_of(task), rows.size()});
              });
  if (whole.bad.count > 0) {
    observer.warn(fmt::format(
        "the statistics of '{}' leave out {} of {} rows, first row {}, which are unreadable or not finite; "
        "`shardwave verify --deep` lists them",
        name, whole.bad.count, rows.size(), whole.bad.first));
  }
  Json statistics = whole.tally.describe();
  statistics["rows"] = rows.size() - whole.bad.count;
  statistics["bad_rows"] = whole.bad.count;
  return statistics;
}

}  // namespace

Json column_statistics(const Dataset& dataset, const std::string& column, const StatisticsOptions& options,
                       const Observer& observer) {
  if (options.rows == 0U) throw UsageError({}, option("stats_rows") + " cannot be 0", "choose 1 or more");
  const Column& values = dataset.column(column);
  const RowSample rows(dataset.rows(), options.rows.value_or(dataset.rows()));
  if (const auto* audio = values.as_audio())
    return measure<LevelTally>(dataset, column, *audio, rows, observer);
  const auto* arrays = values.as_arrays();
  if (arrays == nullptr) return nullptr;
  const DType dtype = arrays->summary().dtype.value_or(DType::kFloat32);
  if (is_complex(dtype)) return nullptr;
  if (is_integer(dtype) && !holds_waveforms(column))
    return measure<TokenTally>(dataset, column, *arrays, rows, observer);
  Json moments = measure<MomentTally>(dataset, column, *arrays, rows, observer);
  // The same rows are left out, which has been warned of.
  if (!is_integer(dtype) && is_audible(dataset, column))
    moments["levels"] = measure<LevelTally>(dataset, column, *sound_of(dataset, column), rows,
                                            {.progress = observer.progress});
  return moments;
}

void save_channel_statistics(const Json& summary, const std::filesystem::path& file) {
  const Json& splits = summary.at("splits");
  const Place place{.file = summary.at("source")};
  if (splits.size() > 1 && !splits.contains("train"))
    throw UsageError(place, "has several splits, and none is 'train'", "name one by " + option("split"));
  const std::string split = splits.contains("train") ? "train" : splits.begin().key();
  std::map<std::string, ChannelStatistics> columns;
  for (const auto& [name, column] : splits[split].at("columns").items()) {
    const Json statistics = column.value("stats", Json::object());
    if (statistics.contains("mean") && statistics["frames"] > 0)
      columns[name] = {
          .frames = statistics["frames"], .mean = statistics["mean"], .deviation = statistics["std"]};
  }
  if (columns.empty()) {
    throw UsageError(place, "has no latents or other arrays whose mean and deviation could be saved",
                     fmt::format("leave out -o; {} gives all statistics", option("json")));
  }
  write_channel_statistics(file, split, columns);
}

}  // namespace shardwave
