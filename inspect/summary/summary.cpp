#include "shardwave/inspect/summary/summary.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <map>
#include <mutex>
#include <set>

#include "shardwave/dataio/columns/file_table.h"
#include "shardwave/dataio/core/json.h"
#include "shardwave/dataio/core/ordered_map.h"
#include "shardwave/dataio/dataset.h"
#include "shardwave/inspect/rows/row_reading.h"
#include "shardwave/inspect/statistics/distribution.h"
#include "shardwave/inspect/summary/common_values.h"

namespace shardwave {
namespace {

Json rows_by_value(const std::map<int, std::uint64_t>& rows_with) {
  Json counts = Json::object();
  for (const auto& [value, rows] : rows_with) counts[std::to_string(value)] = rows;
  return counts;
}

Json describe_audio(const AudioSummary& audio) {
  return {{"kind", "audio"},
          {"dtype", "float32"},
          {"seconds", audio.seconds},
          {"shortest_s", audio.shortest_s},
          {"longest_s", audio.longest_s},
          {"sample_rates", rows_by_value(audio.sample_rates_hz)},
          {"channels", rows_by_value(audio.channels)},
          {"codecs", audio.codecs},
          {"overlong_rows", audio.overlong.count}};
}

Json describe_array(const ArraySummary& array) {
  Json description{
      {"kind", "array"}, {"dtype", array.dtype ? Json(name_of(*array.dtype)) : Json()}, {"shape", Json()}};
  if (array.shape) {
    description["shape"] = Json::array();
    for (const std::int64_t length : *array.shape)
      description["shape"].push_back(length < 0 ? Json() : Json(length));
  }
  if (array.rate) {
    description["rate"] = array.rate->hz();
    description["time_axis"] = array.time_axis;
  }
  return description;
}

void report_faults(const Dataset& dataset, const std::string& name, const Observer& observer) {
  const Column& column = dataset.column(name);
  try {
    column.require_readable();
  } catch (const DataError& fault) {
    // A manifest is often at hand without its audio, and is then still a table.
    const bool is_absent = name == "audio" && dynamic_cast<const MissingFile*>(&fault) != nullptr;
    if (column.unreadable().count == dataset.rows() && !is_absent) throw;
    observer.warn(fmt::format("'{}' cannot be read in {} of {} rows, first in {}", name,
                              column.unreadable().count, dataset.rows(), fault.what()));
  }
  const auto* audio = column.as_audio();
  if (audio != nullptr && audio->summary().overlong.count > 0) {
    const RowTally overlong = audio->summary().overlong;
    observer.warn(
        fmt::format("the declared duration runs past the end of the audio in {} of {} rows, first in {}; "
                    "they have their true length",
                    overlong.count, dataset.rows(), to_string(dataset.metas().place(overlong.first))));
  }
}

Json describe_column(const Column& column) {
  Json description{{"kind", "text"}};
  if (const auto* audio = column.as_audio()) description = describe_audio(audio->summary());
  if (const auto* array = column.as_arrays()) description = describe_array(array->summary());
  description["bytes"] = column.stored_bytes();
  description["unreadable_rows"] = column.unreadable().count;
  return description;
}

/// How many rows' lengths can be looked up without a wait.
std::uint64_t rows_to_time(const Column& column, std::uint64_t rows) {
  const auto* arrays = column.as_arrays();
  if (arrays == nullptr) return rows <= 20'000 && column.unreadable().count <= 1000 ? rows : 2000;
  const ArraySummary& form = arrays->summary();
  // Rows that differ in more than their length may have to be read to tell it.
  if (!form.dtype || !form.shape || std::ranges::count(*form.shape, -1) > 1) return 20;
  return 1000;
}

void add_durations(Json& description, const Column& column, std::uint64_t rows, const RowSample& sample) {
  const bool is_audio = description["kind"] == "audio";
  if (!is_audio && !description.contains("rate")) return;
  std::vector<double> seconds;
  const auto seconds_at = [&](std::uint64_t i) {
    try {
      return seconds_of(column, sample[i]).value();
    } catch (const DataError&) {
      return double{NAN};
    }
  };
  if (column.unreadable().count < rows)
    ordered_for(sample.size(), 512, seconds_at,
                [&](std::uint64_t, double length) { seconds.push_back(length); });
  Json durations = describe_distribution(std::move(seconds));
  if (durations.is_null()) return;
  durations["is_sample"] = sample.size() < rows;
  if (!is_audio) {
    description["seconds"] = durations["mean"].get<double>() * durations["count"].get<double>() *
                             (static_cast<double>(rows) / static_cast<double>(sample.size()));
  }
  description["durations"] = std::move(durations);
}

Json describe_split(const Dataset& dataset, const Observer& observer,
                    const std::optional<StatisticsOptions>& statistics) {
  const std::uint64_t rows = dataset.rows();
  Json split{{"rows", rows},
             {"seconds", 0.0},
             {"bytes", 0U},
             {"columns", Json::object()},
             {"fields", Json::object()}};
  if (const NodeShare share = dataset.share().value_or(NodeShare{}); share.nodes > 1)
    split["share"] = {{"node_rank", share.node_rank}, {"nodes", share.nodes}};
  const std::vector<std::string> chosen = statistics ? statistics->columns : std::vector<std::string>();
  for (const std::string& name : chosen) dataset.column(name);  // Refuses a wrong name before the long work.
  for (const std::string& name : dataset.column_names()) {
    report_faults(dataset, name, observer);
    const Column& column = dataset.column(name);
    const bool is_measured = statistics && (chosen.empty() || std::ranges::count(chosen, name) > 0);
    Json description = describe_column(column);
    const std::uint64_t timed = is_measured ? statistics->rows.value_or(rows) : 0;
    add_durations(description, column, rows, {rows, std::max(timed, rows_to_time(column, rows))});
    if (is_measured) {
      if (Json measured = column_statistics(dataset, name, *statistics, observer); !measured.is_null())
        description["stats"] = std::move(measured);
    }
    split["seconds"] = std::max(split["seconds"].get<double>(), description.value("seconds", 0.0));
    split["bytes"] = split["bytes"].get<std::uint64_t>() + column.stored_bytes();
    split["columns"][name] = std::move(description);
  }
  for (const FieldSummary& field : dataset.metas().fields())
    split["fields"][field.name] = {{"filled", field.filled}};
  split["values"] = common_values(dataset);
  return split;
}

/// What holds for the whole source comes up again with each split.
std::function<void(std::string_view)> saying_each_once(const Observer& observer) {
  struct Said {
    std::mutex mutex;
    std::set<std::string> warnings;
  };
  return [warn = observer.warn, said = std::make_shared<Said>()](std::string_view warning) {
    const std::scoped_lock lock(said->mutex);
    if (said->warnings.emplace(warning).second) warn(warning);
  };
}

}  // namespace

Json summarise(const std::string& source, const std::optional<std::string>& split, const OpenOptions& options,
               const std::optional<StatisticsOptions>& statistics) {
  Json summary{{"source", source}};
  OpenOptions open = options;
  open.observer.warn = saying_each_once(options.observer);
  for (const std::string& name : split ? std::vector{*split} : splits_of(source, options)) {
    open.split = name;
    const Dataset dataset(source, open);
    summary["format"] = dataset.format();
    summary["splits"][name] = describe_split(dataset, options.observer, statistics);
  }
  return summary;
}

}  // namespace shardwave
