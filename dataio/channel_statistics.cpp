#include "shardwave/dataio/channel_statistics.h"

#include <fmt/core.h>

#include <algorithm>

#include "shardwave/dataio/core/error.h"
#include "shardwave/dataio/core/json.h"
#include "shardwave/dataio/core/text.h"
#include "shardwave/dataio/io/file_system.h"
#include "shardwave/dataio/stores/stores.h"

namespace shardwave {
namespace {

constexpr int kStatisticsVersion = 1;
constexpr const char* kRemedy = "make it anew from this data, by `shardwave inspect SRC --stats -o FILE`";

Json member(const Json& object, const char* key) { return object.contains(key) ? object[key] : Json(); }

}  // namespace

void write_channel_statistics(const std::filesystem::path& file, const std::string& split,
                              const std::map<std::string, ChannelStatistics>& columns) {
  Json document{{"format", kStatisticsFormat},
                {"version", kStatisticsVersion},
                {"split", split},
                {"columns", Json::object()}};
  for (const auto& [name, column] : columns)
    document["columns"][name] = {{"frames", column.frames}, {"mean", column.mean}, {"std", column.deviation}};
  write_atomically(real_file_system(), file, bytes_of(to_text(document, 1) + "\n"));
}

ChannelStatistics read_channel_statistics(const std::filesystem::path& file, const std::string& column,
                                          std::size_t channels) {
  const Json document = parse_json(read_text_file(file), file);
  check_format(document, kStatisticsFormat, kStatisticsVersion, file);
  const Json columns = member(document, "columns");
  if (!columns.contains(column)) {
    std::vector<std::string> known;
    for (const auto& item : columns.items()) known.push_back(item.key());
    throw DataError({.file = file}, fmt::format("has no column '{}'", column), suggest(column, known));
  }
  const auto numbers = [&](const char* key) {
    const Json values = member(columns[column], key);
    if (!values.is_array() || !std::ranges::all_of(values, &Json::is_number))
      throw DataError({.file = file}, fmt::format("'{}' of '{}' is no list of numbers", key, column),
                      kRemedy);
    if (values.size() != channels) {
      throw DataError(
          {.file = file},
          fmt::format("'{}' of '{}' has {} channels, not {}", key, column, values.size(), channels), kRemedy);
    }
    return values.get<std::vector<double>>();
  };
  const Json frames = member(columns[column], "frames");
  ChannelStatistics statistics{.frames = frames.is_number_unsigned() ? frames.get<std::uint64_t>() : 0,
                               .mean = numbers("mean"),
                               .deviation = numbers("std")};
  if (std::ranges::any_of(statistics.deviation, [](double deviation) { return deviation < 0; }))
    throw DataError({.file = file}, fmt::format("'std' of '{}' is negative", column), kRemedy);
  return statistics;
}

}  // namespace shardwave
