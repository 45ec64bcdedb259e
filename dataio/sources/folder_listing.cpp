#include "shardwave/dataio/sources/folder_listing.h"

#include <fmt/core.h>

#include <algorithm>
#include <filesystem>
#include <vector>

#include "shardwave/dataio/audio/audio_file.h"
#include "shardwave/dataio/core/error.h"
#include "shardwave/dataio/core/json.h"
#include "shardwave/dataio/core/ordered_map.h"
#include "shardwave/dataio/core/text.h"
#include "shardwave/dataio/index/index_store.h"

namespace shardwave {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view kAudioSuffixes =
    " aac ac3 aif aifc aiff amr ape au caf eac3 flac m4a m4b mka mp2 mp3 oga ogg opus rf64 snd sph spx tta"
    " voc w64 wav wave weba webm wma wv ";
/// What commonly lies among audio. Files of any other name are tried by their content.
constexpr std::string_view kOtherSuffixes =
    " bin ckpt csv cue gif gz h5 hdf5 html jpeg jpg json jsonl lab log lrc m3u mat md mid midi npy npz "
    "parquet pdf "
    "pkl png pt py safetensors sh shard tar textgrid tgz tsv txt xml yaml yml zip ";

bool has_suffix_among(std::string_view name, std::string_view suffixes) {
  const std::size_t dot = name.rfind('.');
  if (dot == std::string_view::npos || name.find(' ', dot) != std::string_view::npos) return false;
  return suffixes.find(" " + lower_case(name.substr(dot + 1)) + " ") != std::string_view::npos;
}

bool holds_audio(const fs::path& file) {
  try {
    return !scan_audio(open_file(file)).empty();
  } catch (const Error&) {
    return false;
  }
}

FolderContent content_of(const fs::path& file, std::string_view name) {
  if (has_audio_suffix(name)) return FolderContent::kAudio;
  if (has_tar_suffix(name)) return FolderContent::kTars;
  if (has_array_suffix(name)) return FolderContent::kArrays;
  if (has_suffix_among(name, " txt ")) return FolderContent::kText;
  return !has_suffix_among(name, kOtherSuffixes) && holds_audio(file) ? FolderContent::kAudio
                                                                      : FolderContent::kNothing;
}

/// The files of the best content seen so far.
struct BestFiles {
  FolderContent content = FolderContent::kText;
  std::vector<std::string> files;
  std::uint64_t seen = 0;

  void add(FolderContent kind, std::string file) {
    if (kind < content) files.clear();
    content = std::min(content, kind);
    if (kind == content) files.push_back(std::move(file));
    ++seen;
  }
};

struct FolderRecord {
  TextRef path;
  FileStamp stamp;
};

struct Subfolder {
  /// Empty, or ending in a slash.
  std::string prefix;
  /// The real paths of this folder and those above it, by which a link that leads in a circle is known.
  std::vector<fs::path> lineage;
};

struct Contents {
  FileStamp stamp;
  std::vector<std::pair<FolderContent, std::string>> files;
  std::vector<Subfolder> folders;
};

Contents list(const fs::path& root, const Subfolder& folder) {
  const fs::path path = root / folder.prefix;
  // Stamped first, so that a change during the walk shows at the next opening.
  Contents contents{.stamp = settled_stamp_of(path).value_or(FileStamp{})};
  std::error_code error;
  for (fs::directory_iterator entry(path, error), end; !error && entry != end; entry.increment(error)) {
    const std::string name = entry->path().filename();
    std::error_code dangling;
    if (is_clutter(name)) continue;
    if (entry->is_directory(dangling)) {
      const fs::path real = entry->is_symlink() ? fs::canonical(*entry) : folder.lineage.back() / name;
      if (std::ranges::find(folder.lineage, real) != folder.lineage.end()) continue;
      contents.folders.push_back({folder.prefix + name + "/", folder.lineage});
      contents.folders.back().lineage.push_back(real);
    } else {
      contents.files.emplace_back(content_of(*entry, name), folder.prefix + name);
    }
  }
  if (error) throw_system_error(path, "list the folder", error.value());
  return contents;
}

Json walk(IndexWriter& writer, const fs::path& root, const Observer& observer) {
  SectionWriter& text = writer.section("text");
  BestFiles best;
  std::vector<std::string>& files = best.files;
  for (std::vector<Subfolder> level{{"", {fs::canonical(root)}}}; !level.empty();) {
    std::vector<Subfolder> deeper;
    ordered_for(
        level.size(), 1, [&](std::uint64_t i) { return list(root, level[i]); },
        [&](std::uint64_t i, Contents contents) {
          writer.section("folders").add(FolderRecord{text.add_text(level[i].prefix), contents.stamp});
          for (auto& [content, file] : contents.files) best.add(content, std::move(file));
          std::ranges::move(contents.folders, std::back_inserter(deeper));
          observer.progress({"listing", "files", files.size()});
        });
    level = std::move(deeper);
  }
  if (best.content == FolderContent::kText && 2 * files.size() <= best.seen)
    best = {.content = FolderContent::kNothing};
  std::ranges::sort(files);
  std::uint64_t identity = 0;
  for (const std::string& file : files) {
    writer.section("files").add(text.add_text(file));
    identity = checksum(file, identity);
  }
  return {{"identity", identity}, {"content", best.content}};
}

bool folders_are_unchanged(const Index& index, const fs::path& root, bool check_all) {
  const auto folders = index.records<FolderRecord>("folders");
  return spot_check(folders.size(), check_all, [&](std::uint64_t i) {
    return stamp_of(root / folders[i].path.in(index.records<char>("text"))) == folders[i].stamp;
  });
}

}  // namespace

FolderListing::FolderListing(const std::string& folder, const OpenOptions& options)
    : index_(open_index(
          {.source = folder,
           .kind = fmt::format("listing-2 audio-{}", kAudioScanVersion),
           .is_current =
               [&](const Index& index) { return folders_are_unchanged(index, folder, options.recheck); },
           .build = [&](IndexWriter& writer) { return walk(writer, folder, options.observer); }},
          options)) {}

FolderContent FolderListing::content() const { return index_->summary().at("content"); }

std::uint64_t FolderListing::size() const { return index_->records<TextRef>("files").size(); }

std::string_view FolderListing::path(std::uint64_t position) const {
  return index_->records<TextRef>("files")[position].in(index_->records<char>("text"));
}

std::uint64_t FolderListing::identity() const { return index_->summary().at("identity"); }

bool is_clutter(std::string_view name) { return name.starts_with('.') || name == "__MACOSX"; }

bool has_audio_suffix(std::string_view name) { return has_suffix_among(name, kAudioSuffixes); }

bool has_array_suffix(std::string_view name) { return has_suffix_among(name, " npy npz pt pth "); }

bool has_tar_suffix(std::string_view name) {
  if (has_suffix_among(name, " bz2 gz lz4 xz zst ")) name = name.substr(0, name.rfind('.'));
  return has_suffix_among(name, " tar tbz2 tgz txz ");
}

}  // namespace shardwave
