#include <fmt/core.h>

#include <filesystem>
#include <utility>

#include "shardwave/dataio/arrays/array_file.h"
#include "shardwave/dataio/columns/array_files.h"
#include "shardwave/dataio/columns/audio_files.h"
#include "shardwave/dataio/columns/text_files.h"
#include "shardwave/dataio/core/text.h"
#include "shardwave/dataio/formats/folder/folder_fields.h"
#include "shardwave/dataio/formats/folder/folder_listing.h"
#include "shardwave/dataio/formats/folder/foreign_formats.h"
#include "shardwave/dataio/formats/folder/track_folders.h"
#include "shardwave/dataio/formats/kaldi/kaldi_source.h"
#include "shardwave/dataio/metas/derived_metas.h"
#include "shardwave/dataio/table/format.h"

namespace shardwave {
namespace {

namespace fs = std::filesystem;

/// Files below `base`, which are the rows.
struct FoundFiles {
  fs::path base;
  std::uint64_t count = 0;
  std::uint64_t identity = 0;
  TextOfRow path_of;
  /// The split to which they are confined, if any.
  std::string part;
};

Table table_of_files(std::string format, FolderContent content, const fs::path& source,
                     const FoundFiles& found, const OpenOptions& options) {
  const auto metas = one_field_metas(
      [found](std::uint64_t row) -> std::string { return found.base / found.path_of(row); }, found.count,
      found.identity, "path", [found](std::uint64_t row) { return valid_utf8(found.path_of(row)); });
  const RowFiles files{.source = absolute_path(source),
                       .key = found.part.empty() ? "listed" : "listed " + found.part,
                       .base = absolute_path(found.base / "."),
                       .metas = metas,
                       .file_of = [found](std::uint64_t row) { return FileRef{.path = found.path_of(row)}; }};
  Table table{.format = std::move(format), .metas = metas, .group_field = "path"};
  if (content == FolderContent::kAudio) {
    table.columns = {{"audio", [files, options] { return open_audio_files(files, {}, options); }}};
  } else if (content == FolderContent::kText) {
    table.columns = {{"text", [files, options] { return open_text_files(files, options); }}};
  } else {
    table.columns = array_columns("*", files, options);
  }
  return table;
}

[[noreturn]] void throw_no_data(const std::string& folder, const FolderListing& listing) {
  const std::string file = listing.foreign_file();
  if (const std::optional<ForeignFormat> format = foreign_format_of(file, "")) {
    throw DataError(
        {.file = folder},
        fmt::format("holds no audio files, and {} is {}, which shardwave does not open", file, format->name),
        std::string(format->remedy));
  }
  throw DataError({.file = folder}, "holds no audio files",
                  "name a folder with audio in it, or the manifest, HDF5 file or tars that hold the data");
}

Table open_folder(const std::string& folder, const FolderListing& listing, const OpenOptions& options) {
  listing.warn_of_doubts(folder, options.observer);
  if (listing.content() == FolderContent::kNothing || listing.content() == FolderContent::kTars)
    throw_no_data(folder, listing);
  const auto path_of = [listing](std::uint64_t row) { return std::string(listing.path(row)); };
  Table table =
      table_of_files("folder", listing.content(), folder,
                     {folder, listing.size(), listing.identity(), path_of, listing.part()}, options);
  table.traits.groups_by_file = true;
  RowsOfFolder rows{folder, listing, listing.survey(), path_of};
  if (options.row_per == "folder") {
    const TrackFolders tracks(folder, listing, options);
    table = table_of_tracks(folder, tracks, listing.identity(), table.columns.front());
    rows = {folder, listing, tracks.survey(),
            [tracks](std::uint64_t row) { return std::string(tracks.path(row)); }, true};
  }
  table.traits.is_listing = true;
  add_folder_fields(table, rows, options);
  return table;
}

Table open_single_file(const Candidate& candidate, const OpenOptions& options) {
  const fs::path file = candidate.path;
  const bool holds_arrays = has_array_suffix(candidate.path) ||
                            (is_array_file(candidate.head) && !has_audio_suffix(candidate.path));
  const auto name_of_file = [name = file.filename().string()](std::uint64_t) { return name; };
  const fs::path folder = file.has_parent_path() ? file.parent_path() : ".";
  return table_of_files(holds_arrays ? "array file" : "audio file",
                        holds_arrays ? FolderContent::kArrays : FolderContent::kAudio, file,
                        {folder, 1, checksum(name_of_file(0)), name_of_file}, options);
}

std::optional<Source> recognise_files(const Candidate& candidate, const OpenOptions& options) {
  refuse_foreign_format(candidate, false);
  if (candidate.kind == EntryKind::kMissing) return std::nullopt;
  if (candidate.kind == EntryKind::kFile) {
    return Source{.declines = {"root", "text_field", "row_per"},
                  .open_split = [candidate, options] { return open_single_file(candidate, options); }};
  }
  if (!options.row_per.empty() && options.row_per != "folder" && options.row_per != "file") {
    throw UsageError({}, fmt::format("{} is '{}'", option("row_per"), options.row_per),
                     "choose folder or file");
  }
  const FolderListing listing(candidate.path, options);
  if (listing.content() == FolderContent::kNothing) {
    if (std::vector<KaldiFolder> kaldi = kaldi_folders_among(listing.side_files()); !kaldi.empty()) {
      Source source = kaldi_source(candidate.path, std::move(kaldi), options);
      source.declines = {"row_per"};
      return source;
    }
  }
  Source source{.declines = {"root"}, .open_split = [folder = candidate.path, listing, options] {
                  return open_folder(folder, listing, options);
                }};
  if (listing.content() != FolderContent::kAudio) source.declines = {"root", "text_field", "row_per"};
  return with_splits_of(std::move(source), candidate.path, listing, options);
}

}  // namespace

/// Any other folder, and any other file, is taken for audio, unless it holds arrays or only text.
extern Format folder_format() {
  return {.name = "audio", .recognise = recognise_files, .options = {"root", "text_field", "row_per"}};
}

}  // namespace shardwave
