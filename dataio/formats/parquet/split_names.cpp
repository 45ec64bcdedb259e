#include "shardwave/dataio/formats/parquet/split_names.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cstdint>
#include <map>
#include <optional>
#include <string_view>
#include <utility>

#include "shardwave/dataio/core/parse_whole.h"
#include "shardwave/dataio/core/sort_stably.h"
#include "shardwave/dataio/core/text.h"
#include "shardwave/dataio/formats/folder/folder_splits.h"

namespace shardwave {
namespace {

/// STEM-00003-of-00010, where the stem has the folders too.
struct ShardName {
  std::string_view stem;
  std::uint64_t shards = 0;
};

std::optional<ShardName> shard_name_in(std::string_view path) {
  constexpr std::size_t kDigits = 5;
  const std::size_t of = path.rfind("-of-");
  if (of == std::string_view::npos || of <= kDigits + 1 || path[of - kDigits - 1] != '-' ||
      path.find('/', of) != std::string_view::npos ||
      !parse_whole<std::uint64_t>(path.substr(of - kDigits, kDigits)))
    return std::nullopt;
  const auto shards = parse_whole<std::uint64_t>(path.substr(of + 4, kDigits));
  return shards ? std::optional(ShardName{path.substr(0, of - kDigits - 1), *shards}) : std::nullopt;
}

/// The split of the first word that stands for one. Else empty.
std::string split_of_words(std::string_view text) {
  constexpr auto kWords =
      std::to_array<std::pair<const char*, std::string_view>>({{"train", " train training "},
                                                               {"validation", " validation valid dev val "},
                                                               {"test", " test testing eval evaluation "}});
  while (!text.empty()) {
    const std::string_view word = text.substr(0, text.find_first_of("/-._ 0123456789"));
    for (const auto& [split, words] : kWords) {
      if (words.find(fmt::format(" {} ", lower_case(word))) != std::string_view::npos) return split;
    }
    text.remove_prefix(std::min(text.size(), word.size() + 1));
  }
  return "";
}

std::string split_of_shard(std::string_view path) {
  const std::optional<ShardName> shard = shard_name_in(path.starts_with("data/") ? path.substr(5) : path);
  return shard && shard->stem.find('/') == std::string_view::npos ? valid_utf8(shard->stem) : "";
}

std::string split_of_folders(std::string_view path) {
  return split_of_words(path.substr(0, path.rfind('/') + 1));
}

}  // namespace

std::vector<HubSplit> splits_by_hub_names(const std::vector<std::string>& files, const std::string& folder) {
  const auto own_part = [&](std::string_view file) {
    return file.substr(folder.empty() ? 0 : folder.size() + 1);
  };
  // The first rule that applies to any file decides.
  for (const auto rule : {split_of_shard, split_of_folders, split_of_words}) {
    const auto tells = [&](const std::string& file) {
      // Outside data/, the stems of shards may be mere names.
      return !rule(own_part(file)).empty() &&
             (own_part(file).starts_with("data/") || !split_of_words(own_part(file)).empty());
    };
    if (std::ranges::none_of(files, tells)) continue;
    std::map<std::string, std::vector<std::string>> by_name;
    for (const std::string& file : files) {
      const std::string name = rule(own_part(file));
      by_name[name.empty() ? std::string(kUnassignedSplit) : name].push_back(file);
    }
    std::vector<HubSplit> splits;
    splits.reserve(by_name.size());
    for (auto& [name, own] : by_name) splits.push_back({name, std::move(own)});
    sort_stably(splits, [](const HubSplit& split) { return split.name != "train"; });
    return splits;
  }
  return files.empty() ? std::vector<HubSplit>() : std::vector<HubSplit>{{"train", files}};
}

std::string missing_shards_warning(const std::vector<std::string>& files) {
  std::map<std::pair<std::string_view, std::uint64_t>, std::uint64_t> found;
  for (const std::string& file : files) {
    if (const std::optional<ShardName> shard = shard_name_in(file)) ++found[{shard->stem, shard->shards}];
  }
  for (const auto& [kind, count] : found) {
    if (count < kind.second)
      return fmt::format("has only {} of the {} files {}-*-of-{:05}", count, kind.second, kind.first,
                         kind.second);
  }
  return "";
}

}  // namespace shardwave
