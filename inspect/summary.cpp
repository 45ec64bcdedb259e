#include "shardwave/inspect/summary.h"

#include <fmt/core.h>

#include <map>

#include "shardwave/dataio/columns/file_table.h"
#include "shardwave/dataio/core/json.h"
#include "shardwave/dataio/dataset.h"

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
  const auto* audio = dynamic_cast<const AudioColumn*>(&column);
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
  if (const auto* audio = dynamic_cast<const AudioColumn*>(&column))
    description = describe_audio(audio->summary());
  if (const auto* array = dynamic_cast<const ArrayColumn*>(&column))
    description = describe_array(array->summary());
  description["bytes"] = column.stored_bytes();
  description["unreadable_rows"] = column.unreadable().count;
  return description;
}

Json describe_split(const Dataset& dataset, const Observer& observer) {
  Json split{{"rows", dataset.rows()}, {"columns", Json::object()}, {"fields", Json::object()}};
  for (const std::string& name : dataset.column_names()) {
    report_faults(dataset, name, observer);
    split["columns"][name] = describe_column(dataset.column(name));
  }
  for (const FieldSummary& field : dataset.metas().fields())
    split["fields"][field.name] = {{"filled", field.filled}};
  return split;
}

}  // namespace

Json summarise(const std::string& source, const std::optional<std::string>& split,
               const OpenOptions& options) {
  Json summary{{"source", source}};
  OpenOptions open = options;
  for (const std::string& name : split ? std::vector{*split} : splits_of(source, options)) {
    open.split = name;
    const Dataset dataset(source, open);
    summary["format"] = dataset.format();
    summary["splits"][name] = describe_split(dataset, options.observer);
  }
  return summary;
}

}  // namespace shardwave
