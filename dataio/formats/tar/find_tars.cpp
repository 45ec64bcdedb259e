#include "shardwave/dataio/formats/tar/find_tars.h"

#include <algorithm>
#include <memory>
#include <set>
#include <utility>

#include "shardwave/dataio/core/checksum.h"
#include "shardwave/dataio/core/json.h"
#include "shardwave/dataio/formats/folder/folder_listing.h"
#include "shardwave/dataio/formats/tar/path_patterns.h"
#include "shardwave/dataio/formats/tar/sample_finder.h"
#include "shardwave/dataio/formats/tar/tar_header.h"
#include "shardwave/dataio/index/index_store.h"
#include "shardwave/dataio/index/spot_check.h"
#include "shardwave/dataio/io/gzip_reader.h"
#include "shardwave/dataio/table/fields.h"

namespace shardwave {
namespace {

namespace fs = std::filesystem;
using Names = std::vector<std::string>;

/// Compressed ones too, so that they are refused for what they are.
bool is_meant_as_tar(const std::string& path) {
  if (has_tar_suffix(path)) return true;
  if (entry_kind(path) != EntryKind::kFile) return false;
  const ByteSourcePtr file = open_file(path);
  std::string head = file->read_text(0, kTarBlockBytes);
  if (is_gzip(*file)) {
    head.resize(kTarBlockBytes);
    try {
      head.resize(GzipReader(file).read(std::as_writable_bytes(std::span(head))));
    } catch (const DataError&) {
      return false;
    }
  }
  return is_tar(head);
}

Names matches_of(const std::string& pattern) {
  Names files;
  for (const std::string& name : expand_braces(pattern)) {
    Names matches = expand_wildcards(name);
    if (matches.empty()) throw IoError({.file = name}, "matches no file", "check the pattern");
    std::ranges::move(matches, std::back_inserter(files));
  }
  return files;
}

/// The paths are absolute.
TarFiles below_common_folder(const Names& paths) {
  std::string_view common = paths.front();
  for (const std::string& path : paths)
    common = common.substr(0, std::ranges::mismatch(common, path).in1 - common.begin());
  common = common.substr(0, common.rfind('/') + 1);
  TarFiles tars{.base = common};
  for (const std::string& path : paths) tars.names.push_back(path.substr(common.size()));
  return tars;
}

std::optional<TarFiles> tars_of_pattern(const std::string& pattern) {
  const std::string first = expand_braces(pattern).front();
  if (has_tar_suffix(first) || first.starts_with("pipe:")) {
    if (first.starts_with("pipe:")) {
      throw UsageError({.file = pattern}, "is a command, which is never run",
                       "name the tars themselves, by their paths or URLs");
    }
  } else if (const Names matches = expand_wildcards(first);
             matches.empty() || !is_meant_as_tar(matches.front())) {
    return std::nullopt;
  }
  Names paths = matches_of(pattern);
  for (std::string& path : paths) path = absolute_path(path);
  TarFiles tars = below_common_folder(paths);
  // The index goes by the pattern and not by its matches, so that a new tar is the only one scanned.
  const std::string whole = absolute_path(pattern);
  tars.source = tars.base / fs::path(whole).filename();
  tars.key = whole.starts_with(tars.base.native()) ? whole.substr(tars.base.native().size()) : pattern;
  return tars;
}

/// Whether a tar comes before any audio, within so many entries and folders. Empty if neither comes.
std::optional<bool> starts_with_tars(const fs::path& folder, int& entries_left) {
  constexpr int kEntriesLikeAFolder = 400;
  entries_left -= kEntriesLikeAFolder;
  std::optional<bool> is_tar;
  std::ignore = store_of(folder.native()).visit(folder, [&](const FolderEntry& entry) {
    if (--entries_left < 0 || is_clutter(entry.name)) return entries_left > 0;
    if (has_tar_suffix(entry.name) || has_audio_suffix(entry.name)) {
      is_tar = has_tar_suffix(entry.name);
    } else if (entry.kind == EntryKind::kFolder) {
      is_tar = starts_with_tars(folder / entry.name, entries_left);
    }
    return !is_tar.has_value();
  });
  return is_tar;
}

std::optional<TarFiles> tars_of_folder(const std::string& folder, const OpenOptions& options) {
  // This spares other folders a listing that they may not need. Only the listing can tell of a deep one.
  if (int entries = 2000; !starts_with_tars(folder, entries).value_or(entries <= 0)) return std::nullopt;
  const FolderListing listing(folder, options);
  if (listing.content() != FolderContent::kTars) return std::nullopt;
  TarFiles tars{.source = absolute_path(folder), .key = listing.part(), .base = absolute_path(folder)};
  for (std::uint64_t i = 0; i < listing.size(); ++i) tars.names.emplace_back(listing.path(i));
  // Decompressing often leaves the original beside the plain tar.
  const std::set<std::string> all(tars.names.begin(), tars.names.end());
  std::erase_if(tars.names, [&](const std::string& name) {
    return !name.ends_with(".tar") && (all.contains(fs::path(name).replace_extension()) ||
                                       all.contains(fs::path(name).replace_extension(".tar")));
  });
  return tars;
}

std::optional<TarFiles> tars_beside(const fs::path& manifest) {
  TarFiles tars{.source = manifest, .base = manifest.parent_path()};
  for (const FolderEntry& entry : store_of(manifest.native()).list(tars.base)) {
    if (nemo_shard_number((tars.base / entry.name).native())) tars.names.push_back(entry.name);
  }
  std::ranges::sort(tars.names);
  return tars.names.empty() ? std::nullopt : std::optional(std::move(tars));
}

/// Which of `paths` exist, as 1 or 0. Of many, an index keeps that, so that a loader need look only at a few.
std::vector<char> which_exist(const Names& paths, const TarFiles& tars, const OpenOptions& options) {
  const auto look_at_all = [&] {
    std::vector<char> flags;
    for (const std::string& path : paths) flags.push_back(is_offered(path) ? 1 : 0);
    return flags;
  };
  if (constexpr std::size_t kFewFolders = 16; paths.size() <= kFewFolders) return look_at_all();
  const auto is_current = [&](const Index& index) {
    const auto kept = std::make_shared<const Names>(paths);
    const auto is_unchanged = [kept, stored = index.shared_from_this()](std::uint64_t i) {
      return is_offered(kept->at(i)) == (stored->records<char>("flags")[i] != 0);
    };
    return spot_check({.role = WatchedFiles::Role::kFolders,
                       .key = checksum(paths.front() + to_text(index.summary())),
                       .count = paths.size(),
                       .path_of = [kept](std::uint64_t i) { return kept->at(i); },
                       .is_unchanged = is_unchanged},
                      unless_rechecking(options.recheck, Checks::kAll));
  };
  const auto build = [&](IndexWriter& writer) {
    for (const char flag : look_at_all()) writer.section("flags").add(flag);
    return Json::object();
  };
  std::uint64_t names = 0;
  for (const std::string& name : tars.names) names = checksum(name, names);
  const IndexPtr index = open_index({tars.source, "beside-1 " + tars.key, names, is_current, build}, options);
  const auto flags = index->records<char>("flags").range(0, paths.size());
  return {flags.begin(), flags.end()};
}

}  // namespace

bool is_tarred_manifest(const fs::path& path) {
  return path.filename().native().starts_with("tarred_audio_manifest");
}

std::optional<TarFiles> find_tars(const Candidate& candidate, const OpenOptions& options) {
  if (candidate.kind == EntryKind::kMissing) return tars_of_pattern(candidate.path);
  if (candidate.kind == EntryKind::kFolder) return tars_of_folder(candidate.path, options);
  const fs::path file = absolute_path(candidate.path);
  // With its paths turned off, the manifest is a table like any other.
  if (is_tarred_manifest(file)) return options.fields.path == kNoField ? std::nullopt : tars_beside(file);
  if (!is_meant_as_tar(candidate.path)) return std::nullopt;
  return TarFiles{.source = file, .base = file.parent_path(), .names = {file.filename()}};
}

std::vector<TarManifest> find_manifests(const TarFiles& tars, const std::string& named,
                                        const OpenOptions& options) {
  std::vector<TarManifest> manifests;
  if (!named.empty()) {
    for (std::string& path : stamp_of(named) ? Names{named} : matches_of(named))
      manifests.push_back({std::move(path)});
    return manifests;
  }
  // NeMo gives each bucket of durations a folder and a manifest of its own.
  std::set<std::string> seen;
  Names folders;
  Names paths;
  for (const std::string& name : tars.names) {
    const std::string folder = fs::path(name).parent_path();
    if (!seen.insert(folder).second) continue;
    folders.push_back(folder);
    paths.push_back(tars.base / folder / "tarred_audio_manifest.json");
  }
  const std::vector<char> exist = which_exist(paths, tars, options);
  for (std::size_t i = 0; i < paths.size(); ++i) {
    if (exist[i] != 0) manifests.push_back({paths[i], folders[i]});
  }
  return manifests;
}

}  // namespace shardwave
