#include "shardwave/dataio/formats/manifest/files_by_name.h"

#include <algorithm>
#include <span>
#include <string>
#include <utility>

#include "shardwave/dataio/core/json.h"
#include "shardwave/dataio/core/text.h"
#include "shardwave/dataio/formats/folder/folder_splits.h"
#include "shardwave/dataio/formats/manifest/audio_folders.h"
#include "shardwave/dataio/index/index_store.h"

namespace shardwave {
namespace {

struct NameParts {
  explicit NameParts(std::string_view path)
      : folder(path.substr(0, path.rfind('/') + 1)), stem(trimmed(path.substr(folder.size()))) {
    if (has_audio_suffix(stem)) suffix = stem.substr(stem.rfind('.'));
    stem.remove_suffix(suffix.size());
    key = stem;
    // Tables drop the zeros with which numbered files start.
    if (!stem.empty() && stem.find_first_not_of("0123456789") == std::string_view::npos)
      key.remove_prefix(std::min(stem.find_first_not_of('0'), stem.size() - 1));
  }

  /// With its closing slash, or empty.
  std::string_view folder;
  std::string_view stem;
  std::string_view suffix;
  std::string_view key;
};

/// Higher for a closer fit, and 0 for none.
int fit_of(const NameParts& wanted, const NameParts& file, const std::string& table) {
  if (file.key != wanted.key || !file.folder.ends_with(wanted.folder)) return 0;
  const std::string_view above = file.folder.substr(0, file.folder.size() - wanted.folder.size());
  if (!above.empty() && !above.ends_with('/')) return 0;
  if (is_for_another_split(above, table)) return 0;
  return 1 + (file.stem == wanted.stem ? 2 : 0) + (file.suffix == wanted.suffix ? 1 : 0);
}

FolderListing listing_of_all(const std::filesystem::path& folder, const OpenOptions& options) {
  return {folder,
          {.split = std::string(kAllSplits),
           .recheck = options.recheck,
           .index_beside = options.index_beside,
           .observer = options.observer}};
}

Json write_name_entries(const FolderListing& listing, IndexWriter& writer) {
  std::vector<FilesByName::Entry> entries(listing.content() == FolderContent::kAudio ? listing.size() : 0);
  for (std::uint64_t i = 0; i < entries.size(); ++i)
    entries[i] = {checksum(NameParts(listing.path(i)).key), i};
  std::ranges::sort(entries, {},
                    [](const FilesByName::Entry& entry) { return std::pair(entry.hash, entry.position); });
  writer.section("entries").append(std::as_bytes(std::span(entries)));
  return Json::object();
}

}  // namespace

FilesByName::FilesByName(const std::filesystem::path& folder, std::string table, const OpenOptions& options)
    : folder_(folder),
      table_(std::move(table)),
      listing_(listing_of_all(folder, options)),
      index_(open_index({.source = folder,
                         .kind = "names-1",
                         .inputs = listing_.identity(),
                         .build = [&](IndexWriter& writer) { return write_name_entries(listing_, writer); }},
                        options)),
      entries_(index_->records<Entry>("entries")) {}

std::uint64_t FilesByName::identity() const { return checksum(table_, listing_.identity()); }

std::vector<std::uint64_t> FilesByName::find(std::string_view name) const {
  std::string path(trimmed(name));
  std::ranges::replace(path, '\\', '/');
  const NameParts wanted(std::string_view(path).substr(path.starts_with("./") ? 2 : 0));
  std::vector<std::uint64_t> found;
  int best = 1;
  for (const Entry& entry :
       std::ranges::equal_range(entries_.range(0, size()), checksum(wanted.key), {}, &Entry::hash)) {
    const int fit = fit_of(wanted, NameParts(listing_.path(entry.position)), table_);
    if (fit > best) found.clear();
    best = std::max(best, fit);
    if (fit == best) found.push_back(entry.position);
  }
  return found;
}

}  // namespace shardwave
