#include <fmt/core.h>

#include <algorithm>

#include "shardwave/dataio/core/text.h"
#include "shardwave/dataio/dataset.h"
#include "shardwave/dataio/formats/folder/folder_listing.h"
#include "shardwave/dataio/formats/folder/side_files.h"
#include "shardwave/dataio/formats/folder/track_folders.h"
#include "shardwave/dataio/formats/kaldi/kaldi_tables.h"
#include "shardwave/dataio/formats/zip/zip_sources.h"
#include "shardwave/inspect/advice/advice.h"

namespace shardwave {
namespace {

bool has_suffix_of(const std::string& suffix, std::initializer_list<std::string_view> suffixes) {
  return std::ranges::count(suffixes, lower_case(suffix)) > 0;
}

void add_unread(Advice& advice, const std::string& source, const FolderSurvey::Unread& files,
                const OpenOptions& options) {
  const std::string suffix = files.first.substr(path_stem(files.first).size());
  if (!suffix.empty() &&
      std::ranges::any_of(options.files, [&](const auto& column) { return column.second.ends_with(suffix); }))
    return;
  const bool is_kaldi = name_in(files.first) == kWavScp;
  const char* what = is_kaldi ? "Kaldi segments of the files, which are not read" : "not read";
  advice.found.push_back(
      {files.first,
       files.count == 1 ? what : fmt::format("and {} more of its kind: {}", files.count - 1, what)});
  const bool is_table =
      !files.is_for_each_row && has_suffix_of(suffix, {".csv", ".tsv", ".json", ".jsonl", ".gz"});
  if (is_kaldi || is_table) {
    advice.ways.push_back({store_of(source).join(source, files.first)});
  } else if (files.is_for_each_row && !has_suffix_of(suffix, {"", ".mid", ".midi", ".parquet", ".xlsx"})) {
    const std::string clip =
        files.is_beside ? "{path|nosuffix}" : fmt::format("{}{{path|stem}}", folder_of(files.first));
    advice.ways.push_back(
        {source, "--files", fmt::format("{}={}{}", lower_case(suffix.substr(1)), clip, suffix)});
  }
}

}  // namespace

std::optional<Advice> advise_on_layout(const std::string& source, const std::string& split,
                                       const OpenOptions& options) {
  if (!is_folder(source)) return std::nullopt;
  OpenOptions quiet = options;
  quiet.observer = {};
  quiet.recheck = false;
  quiet.split = split;
  if (!Dataset(source, quiet).traits().is_listing) return std::nullopt;
  const std::optional<SourceSpec> zips =
      source_behind_zips({.path = source, .kind = EntryKind::kFolder, .store = &store_of(source)}, quiet);
  const std::string listed = zips ? zips->path.native() : source;
  const FolderListing listing(listed, quiet);
  if (listing.content() != FolderContent::kAudio) return std::nullopt;
  const FolderSurvey survey =
      options.row_per == "folder" ? TrackFolders(listed, listing, quiet).survey() : listing.survey();
  Advice advice;
  if (survey.has_stems && options.row_per.empty()) {
    advice.found.push_back(
        {valid_utf8(folder_of(listing.path(0))), "and other folders whose files look like stems"});
    advice.ways.push_back({source, "--row-per", "folder"});
  }
  if (survey.has_speakers_and_videos && options.path_fields.empty()) {
    advice.found.push_back(
        {valid_utf8(folder_of(listing.path(0))), "and other folders of a speaker and a video"});
    advice.ways.push_back({source, "--path-fields", "{speaker}/{video}/*"});
  }
  for (const FolderSurvey::Unread& files : survey.unread) add_unread(advice, source, files, options);
  return advice.found.empty() ? std::nullopt : std::optional(advice);
}

}  // namespace shardwave
