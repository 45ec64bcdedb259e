#include "shardwave/dataio/formats/parquet/hub_folder.h"

#include <fmt/core.h>

#include <cstdint>
#include <exception>
#include <memory>
#include <string_view>
#include <utility>

#include "shardwave/dataio/columnar/either_format.h"
#include "shardwave/dataio/core/checksum.h"
#include "shardwave/dataio/core/json.h"
#include "shardwave/dataio/core/spelling.h"
#include "shardwave/dataio/core/text.h"
#include "shardwave/dataio/formats/folder/folder_listing.h"
#include "shardwave/dataio/formats/folder/folder_splits.h"
#include "shardwave/dataio/index/index_store.h"
#include "shardwave/dataio/index/spot_check.h"
#include "shardwave/dataio/stores/stores.h"

namespace shardwave {
namespace {

struct SearchedPath {
  TextRef name;
  FileStamp stamp;
};

Json write_search(IndexWriter& writer, const HubFolder& found, const ColumnarSearch& search) {
  SectionWriter& text = writer.section("text");
  for (const auto& [name, stamp] : search.stamps())
    writer.section("searched").add(SearchedPath{text.add_text(name), stamp});
  Json splits = Json::array();
  for (const HubSplit& split : found.splits) {
    splits.push_back(Json::array({split.name, split.paths.size()}));
    for (const std::string& path : split.paths) writer.section("files").add(text.add_text(path));
  }
  return {{"config", found.config}, {"states_splits", found.states_splits}, {"splits", std::move(splits)}};
}

HubFolder read_search(const Index& index) {
  HubFolder found{.config = index.summary().at("config"),
                  .states_splits = index.summary().at("states_splits")};
  const auto files = index.records<TextRef>("files");
  const auto text = index.records<char>("text");
  std::uint64_t next = 0;
  for (const Json& stored : index.summary().at("splits")) {
    HubSplit& split = found.splits.emplace_back(HubSplit{stored.at(0)});
    split.paths.resize(stored.at(1));
    for (std::string& path : split.paths) path = files[next++].in(text);
  }
  return found;
}

bool search_is_unchanged(const Index& index, const std::string& folder, bool recheck) {
  const std::string base = real_path(folder);
  const auto search = std::make_shared<const ColumnarSearch>(base);
  const auto searched = index.records<SearchedPath>("searched");
  const auto name_of = [searched, kept = index.shared_from_this()](std::uint64_t i) {
    return std::string(searched[i].name.in(kept->records<char>("text")));
  };
  return spot_check(
      {.role = WatchedFiles::Role::kFolders,
       .key = checksum(base + to_text(index.summary()), searched.size()),
       .count = searched.size(),
       .path_of = [=](std::uint64_t i) { return search->path_of(name_of(i)); },
       .is_unchanged = [=](std::uint64_t i) { return search->stamp_now(name_of(i)) == searched[i].stamp; }},
      unless_rechecking(recheck, Checks::kAll));
}

/// An index keeps the search, which takes a look-up for each folder, and in the hub's cache for each file.
HubFolder indexed_files(const std::string& folder, const HubCard& card, const OpenOptions& options) {
  Json configs = Json::array();
  for (const HubConfig& config : card.configs) {
    configs.push_back(Json::array({config.name, config.is_default, config.folder}));
    for (const HubSplit& split : config.splits) configs.push_back(Json::array({split.name, split.paths}));
  }
  const auto build = [&](IndexWriter& writer) {
    ColumnarSearch search(absolute_path(folder));
    const HubFolder found = find_hub_files(search, card, folder, options.subset);
    return write_search(writer, found, search);
  };
  return read_search(*open_index(
      {.source = absolute_path(folder),
       .kind = fmt::format("hub-files-1 {}", options.subset),
       .inputs = checksum(to_text(configs)),
       .is_current = [&](const Index& index) { return search_is_unchanged(index, folder, options.recheck); },
       .build = build},
      options));
}

/// Such a folder has rows of its own, to which loader states and overlays may belong.
bool opens_as_other_data(const std::string& folder, OpenOptions options) {
  if (!options.subset.empty() || store_of(folder).is_remote()) return false;
  options.split = kAllSplits;
  const FolderListing listing(folder, options);
  if (listing.content() == FolderContent::kNothing) return false;
  const bool has_tars = listing.content() == FolderContent::kTars;
  for (std::uint64_t i = 0; i < listing.size(); ++i) {
    // Compressed tars do not open, and an Arrow file may look like the MP3s in it.
    const std::string_view path = listing.path(i);
    if (has_tars ? lower_case(path).ends_with(".tar") : !columnar::has_columnar_suffix(path)) return true;
  }
  return false;
}

void warn_of_configs(const std::string& folder, const HubCard& card, const OpenOptions& options) {
  std::string config;
  try {
    config = indexed_files(folder, card, options).config;
  } catch (const UsageError&) {
    config = "CONFIG";  // There are several.
  }
  if (config.empty()) return;
  options.observer.warn(
      fmt::format("{}: opens as the other data that it holds; for the Parquet or Arrow files that its "
                  "README.md names, add {}",
                  folder, spelled(option("subset", config))));
}

}  // namespace

std::optional<HubFolder> find_hub_folder(const std::string& folder, const OpenOptions& options) {
  const ColumnarSearch search(absolute_path(folder));
  HubCard card;
  std::exception_ptr card_fault;
  try {
    const std::string path = search.path_of("README.md");
    if (entry_kind(path) == EntryKind::kFile) card = read_hub_card(read_text_file(path), path);
  } catch (const TransientIoError&) {
    throw;
  } catch (const Error&) {
    card_fault = std::current_exception();  // It is no concern of a folder of audio.
  }
  if (card.configs.empty() && options.subset.empty() && !search.glance()) return std::nullopt;
  if (opens_as_other_data(folder, options)) {
    if (!card.configs.empty()) warn_of_configs(folder, card, options);
    return std::nullopt;
  }
  HubFolder found = indexed_files(folder, card, options);
  if (found.splits.empty()) return std::nullopt;
  if (card_fault) std::rethrow_exception(card_fault);
  found.classes = std::move(card.classes[found.config.empty() ? "default" : found.config]);
  found.classes.merge(card.classes[""]);
  return found;
}

}  // namespace shardwave
