#include "shardwave/trainer/data/crop_format.h"

#include <algorithm>
#include <cmath>

namespace shardwave {
namespace {

template <class Value>
Json or_null(const std::optional<Value>& value) {
  return value ? Json(*value) : Json();
}

template <class Value>
std::optional<Value> unless_null(const Json& value) {
  return value.is_null() ? std::nullopt : std::optional(value.get<Value>());
}

}  // namespace

CropFormat crop_format_of(const Loader& loader, const LoaderOptions& options) {
  CropFormat crops{.sample_rate_hz = loader.sample_rate(),
                   .channels = loader.channels(),
                   .seconds = options.seconds,
                   .column_frames = options.frames};
  for (const std::string& name : options.columns) {
    const auto* column = loader.dataset().column(name).as_arrays();
    if (column == nullptr) continue;
    const ArraySummary& summary = column->summary();
    crops.columns[name] = {.shape = summary.shape.value_or(Shape()),
                           .time_axis = summary.time_axis,
                           .rate_hz = summary.rate ? std::optional(summary.rate->hz()) : std::nullopt,
                           .made_by = summary.made_by};
  }
  std::optional<double> seconds = options.seconds;
  if (const std::optional<double> rate_hz = rate_of(crops, options.columns.front());
      rate_hz && options.frames)
    seconds = static_cast<double>(*options.frames) / *rate_hz;
  if (seconds && crops.sample_rate_hz > 0)
    crops.frames = std::max<std::int64_t>(1, std::llround(*seconds * crops.sample_rate_hz));
  return crops;
}

std::optional<double> rate_of(const CropFormat& crops, const std::string& column) {
  if (crops.columns.contains(column)) return crops.columns.at(column).rate_hz;
  return crops.sample_rate_hz > 0 ? std::optional<double>(crops.sample_rate_hz) : std::nullopt;
}

Json to_json(const CropFormat& crops) {
  Json columns = Json::object();
  for (const auto& [name, column] : crops.columns) {
    columns[name] = {
        {"shape", column.shape}, {"time_axis", column.time_axis}, {"rate", or_null(column.rate_hz)}};
    if (!column.made_by.empty()) columns[name]["made_by"] = column.made_by;
  }
  return {{"sample_rate", crops.sample_rate_hz},
          {"channels", crops.channels},
          {"frames", crops.frames},
          {"columns", columns},
          {"seconds", or_null(crops.seconds)},
          {"column_frames", or_null(crops.column_frames)}};
}

CropFormat crop_format_from(const Json& json) {
  CropFormat crops{.sample_rate_hz = json.at("sample_rate"),
                   .channels = json.at("channels"),
                   .frames = json.at("frames"),
                   .seconds = unless_null<double>(json.at("seconds")),
                   .column_frames = unless_null<std::int64_t>(json.at("column_frames"))};
  for (const auto& [name, column] : json.at("columns").items()) {
    crops.columns[name] = {.shape = column.at("shape").get<Shape>(),
                           .time_axis = column.at("time_axis"),
                           .rate_hz = unless_null<double>(column.at("rate")),
                           .made_by = column.value("made_by", "")};
  }
  return crops;
}

}  // namespace shardwave
