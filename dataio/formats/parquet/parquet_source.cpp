#include <fmt/core.h>

#include <algorithm>
#include <filesystem>
#include <iterator>
#include <set>
#include <utility>

#include "shardwave/dataio/columnar/columnar_set.h"
#include "shardwave/dataio/columnar/either_format.h"
#include "shardwave/dataio/formats/folder/folder_splits.h"
#include "shardwave/dataio/formats/parquet/columnar_search.h"
#include "shardwave/dataio/formats/parquet/columnar_table.h"
#include "shardwave/dataio/formats/parquet/hub_folder.h"
#include "shardwave/dataio/formats/parquet/split_names.h"
#include "shardwave/dataio/formats/tar/path_patterns.h"
#include "shardwave/dataio/table/format.h"

namespace shardwave {
namespace {

using columnar::ColumnarFiles;

Source source_of_files(ColumnarFiles files, const OpenOptions& options) {
  return {.declines = {"subset"},
          .open_split = [files = std::move(files), options] { return open_columnar_table(files, options); }};
}

/// Here a ** stands for any number of folders, as it does on the hub.
std::vector<std::string> columnar_matches(const std::string& pattern) {
  if (pattern.find("**") == std::string::npos) {
    std::vector<std::string> matches = expand_wildcards(pattern);
    std::erase_if(matches, [](const std::string& path) { return !columnar::has_columnar_suffix(path); });
    for (std::string& path : matches) path = absolute_path(path);
    return matches;
  }
  const std::size_t plain = pattern.rfind('/', pattern.find_first_of("*?[")) + 1;
  ColumnarSearch search(absolute_path(plain == 0 ? "." : pattern.substr(0, plain)));
  std::vector<std::string> matches = search.find(pattern.substr(plain));
  if (!matches.empty()) search.require_all_listed();
  for (std::string& name : matches) name = search.path_of(name);
  return matches;
}

/// The paths are absolute.
ColumnarFiles files_of_pattern(const std::string& pattern, const std::vector<std::string>& paths) {
  std::string_view common = paths.front();
  for (const std::string& path : paths)
    common = common.substr(0, std::ranges::mismatch(common, path).in1 - common.begin());
  common = common.substr(0, common.rfind('/') + 1);
  ColumnarFiles files{.base = common};
  for (const std::string& path : paths)
    files.names.push_back(
        std::filesystem::path(path.substr(common.size())).replace_filename(file_name_of(path)));
  // The index goes by the pattern and not by its matches, so that a new file is the only one scanned.
  const std::string whole = absolute_path(pattern);
  files.source = files.base / std::filesystem::path(whole).filename();
  files.key = whole.starts_with(common) ? whole.substr(common.size()) : pattern;
  return files;
}

std::optional<Source> source_of_pattern(const std::string& pattern, const OpenOptions& options) {
  const std::vector<std::string> parts = expand_braces(pattern);
  if (parts.size() == 1 && pattern.find_first_of("*?[") == std::string::npos) return std::nullopt;
  // One like train-* has to be tried.
  const bool is_sure = columnar::has_columnar_suffix(parts.front());
  if (!is_sure && !(pattern.ends_with('*') && store_of(pattern).can_list())) return std::nullopt;
  std::vector<std::string> paths;
  for (const std::string& part : parts) {
    std::vector<std::string> matches = columnar_matches(part);
    if (matches.empty() && !is_sure && paths.empty()) return std::nullopt;
    if (matches.empty()) throw IoError({.file = part}, "matches no file", "check the pattern");
    std::ranges::move(matches, std::back_inserter(paths));
  }
  return source_of_files(files_of_pattern(pattern, paths), options);
}

/// The only split of mere files answers to "train", and to its own name.
std::vector<HubSplit> splits_on_offer(HubFolder found, const std::string& wanted) {
  std::vector<HubSplit>& splits = found.splits;
  if (std::ranges::count(splits, wanted, &HubSplit::name) > 0) return splits;
  if (wanted == kAllSplits) {
    std::set<std::string> all;
    for (const HubSplit& split : splits) all.insert(split.paths.begin(), split.paths.end());
    return {{wanted, {all.begin(), all.end()}}};
  }
  if (splits.size() == 1 && !found.states_splits) splits.front().name = "train";
  return splits;
}

void warn_of_gaps(const std::string& folder, const std::vector<HubSplit>& splits, const HubSplit& own,
                  const Observer& observer) {
  if (const std::string missing = missing_shards_warning(own.paths); !missing.empty())
    observer.warn(fmt::format("{}: {}", folder, missing));
  const auto others = std::ranges::find(splits, kUnassignedSplit, &HubSplit::name);
  if (others == splits.end() || own.name != "train") return;
  observer.warn(
      fmt::format("{}: the split '{}' has the files whose names tell no split: {}{}", folder, others->name,
                  others->paths.front(),
                  others->paths.size() == 1 ? "" : fmt::format(" and {} more", others->paths.size() - 1)));
}

std::optional<Source> source_of_folder(const std::string& folder, const OpenOptions& options) {
  const std::optional<HubFolder> found = find_hub_folder(folder, options);
  if (!found) return std::nullopt;
  const std::vector<HubSplit> splits = splits_on_offer(*found, options.split);
  const ColumnarFiles shared{.source = absolute_path(folder),
                             .key = fmt::format("{}/{}", found->config, options.split),
                             .base = absolute_path(folder),
                             .classes = found->classes};
  Source source{.splits = {}, .open_split = [folder, splits, shared, options] {
                  const HubSplit& own =
                      splits.at(std::ranges::find(splits, options.split, &HubSplit::name) - splits.begin());
                  warn_of_gaps(folder, splits, own, options.observer);
                  ColumnarFiles files = shared;
                  files.names = own.paths;
                  return open_columnar_table(files, options);
                }};
  for (const HubSplit& split : splits) source.splits.push_back(split.name);
  return source;
}

std::optional<Source> recognise_columnar(const Candidate& candidate, const OpenOptions& options) {
  if (candidate.kind == EntryKind::kMissing) return source_of_pattern(candidate.path, options);
  if (candidate.kind == EntryKind::kFolder)
    return candidate.store->can_list() ? source_of_folder(candidate.path, options) : std::nullopt;
  if (!columnar::is_columnar_file(candidate.path, candidate.head)) return std::nullopt;
  return source_of_files(columnar::single_file(candidate.path), options);
}

}  // namespace

/// Parquet and Arrow files, alone or as a dataset of the Hugging Face hub.
extern Format parquet_format() {
  return {
      .name = "Parquet", .recognise = recognise_columnar, .options = with_field_options({"root", "subset"})};
}

}  // namespace shardwave
