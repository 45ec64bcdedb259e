#include "shardwave/trainer/data/remedies.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <regex>
#include <string_view>
#include <vector>

namespace shardwave {
namespace {

struct Reworded {
  std::string_view loaders;
  std::string_view ours;
};

constexpr auto kReworded = std::to_array<Reworded>(
    {{"give all columns a rate in a dataset.json, or put this one in whole_columns",
      "give all columns a rate in a dataset.json"},
     {"give it one in a dataset.json, crop by frames, or put it in whole_columns",
      "give it one in a dataset.json, or crop with data.frames"},
     {"raise seconds", "raise data.seconds"},
     {"raise seconds or frames", "raise data.seconds or data.frames"},
     {"raise seconds, or use peak_db", "raise data.seconds, or use data.peak_db"},
     {"lower seconds or the batch size", "lower data.seconds or data.global_batch_size"},
     {"set sample_rate", "set data.sample_rate"},
     {"set channels", "set data.channels"},
     {"leave out sample_rate, channels and resampler", "leave out data.sample_rate and data.channels"},
     {"loosen where, min_seconds, max_seconds or exclude",
      "loosen data.where, data.min_seconds or data.max_seconds"},
     {"raise the budget, crop them with seconds, or leave them out with max_seconds",
      "raise data.global_batch_seconds, crop them with data.seconds, or leave them out with "
      "data.max_seconds"}});

/// "--time-unit ms" becomes "data.time_unit=ms".
std::string with_flags_as_keys(std::string text) {
  for (const std::string flag : {"--path-field", "--offset-field", "--duration-field", "--end-field",
                                 "--time-unit", "--select-channels", "--old-reading", "--split"}) {
    std::string key = "data." + flag.substr(2);
    std::ranges::replace(key, '-', '_');
    const std::regex with_value(fmt::format(R"({} (none|all|ms|s|samples|[A-Z0-9][\w,]*)\b)", flag));
    text = std::regex_replace(text, with_value, fmt::format("{}=$1", key));
    text = std::regex_replace(text, std::regex(flag),
                              fmt::format("{}{}", key, flag == "--old-reading" ? "=true" : ""));
  }
  return text;
}

/// Those that are set among the keys in which a recipe takes the folders of its rows' files.
std::vector<std::string> folder_keys(const TrainConfig& config) {
  std::vector<std::string> keys;
  for (const auto& item : config.resolved.items()) {
    const std::string& key = item.key();
    if (key.starts_with("data.") && key.ends_with("_dir") && key != "data.cache_dir" &&
        !item.value().is_null())
      keys.push_back(key);
  }
  return keys;
}

}  // namespace

std::string remedy_in_keys(const Error& error, const TrainConfig& config) {
  std::string remedy = with_flags_as_keys(error.remedy());
  for (const auto& [loaders, ours] : kReworded) {
    if (remedy == loaders) return std::string(ours);
  }
  constexpr std::string_view kRootFlag = "--root";
  const std::size_t flag = remedy.find(kRootFlag);
  if (flag == std::string::npos) return remedy;
  const std::vector<std::string> keys = folder_keys(config);
  if (keys.empty()) return remedy.replace(flag, kRootFlag.size(), "data.root");
  return fmt::format("put the file there, or correct {}", fmt::join(keys, " or "));
}

}  // namespace shardwave
