#include "shardwave/dataio/formats/tar/find_tars.h"

#include <algorithm>
#include <set>
#include <utility>

#include "shardwave/dataio/core/checksum.h"
#include "shardwave/dataio/formats/folder/folder_listing.h"
#include "shardwave/dataio/formats/tar/path_patterns.h"
#include "shardwave/dataio/formats/tar/sample_finder.h"
#include "shardwave/dataio/formats/tar/tar_header.h"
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
    if (first.starts_with("pipe:") || first.find("://") != std::string::npos) {
      throw UsageError({.file = pattern}, "is a command or a URL, which is neither run nor fetched",
                       "copy the tars to a file system and name them there");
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

std::vector<TarManifest> find_manifests(const TarFiles& tars, const std::string& named) {
  std::vector<TarManifest> manifests;
  if (!named.empty()) {
    for (std::string& path : stamp_of(named) ? Names{named} : matches_of(named))
      manifests.push_back({std::move(path)});
    return manifests;
  }
  // NeMo gives each bucket of durations a folder and a manifest of its own.
  std::set<std::string> folders;
  for (const std::string& name : tars.names) {
    const std::string folder = fs::path(name).parent_path();
    const std::string path = tars.base / folder / "tarred_audio_manifest.json";
    if (folders.insert(folder).second && stamp_of(path)) manifests.push_back({path, folder});
  }
  return manifests;
}

}  // namespace shardwave
