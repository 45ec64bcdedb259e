#include "shardwave/dataio/formats/folder/folder_survey.h"

#include <fmt/core.h>

#include <algorithm>
#include <map>
#include <set>
#include <utility>

#include "shardwave/dataio/core/checksum.h"
#include "shardwave/dataio/core/json.h"
#include "shardwave/dataio/core/text.h"
#include "shardwave/dataio/formats/folder/side_files.h"
#include "shardwave/dataio/formats/kaldi/kaldi_source.h"

namespace shardwave {
namespace {

/// Both end in a slash, unless they are empty.
std::string_view parent_of(std::string_view folder) { return folder_of(folder.substr(0, folder.size() - 1)); }
std::string_view last_name_of(std::string_view folder) {
  return name_in(folder.substr(0, folder.size() - 1));
}

std::set<std::string_view> folders_of_rows(RelativePaths rows) {
  std::set<std::string_view> folders;
  for (std::size_t i = 0; i < rows.size(); ++i) {
    if (i == 0 || folder_of(rows[i]) != folder_of(rows[i - 1])) folders.insert(folder_of(rows[i]));
  }
  return folders;
}

bool are_classes(const std::set<std::string_view>& folders, std::size_t splits) {
  std::set<std::string_view> parents;
  std::set<std::string_view> names;
  for (const std::string_view folder : folders) {
    if (folder.empty() || std::ranges::count(folder, '/') != std::ranges::count(*folders.begin(), '/'))
      return false;
    parents.insert(parent_of(folder));
    names.insert(last_name_of(folder));
  }
  // With several splits, folders of one parent are those splits.
  return names.size() > 1 && parents.size() == splits;
}

bool are_stems(RelativePaths rows, const std::set<std::string_view>& folders) {
  constexpr std::string_view kStems = " accompaniment bass clean drums mix mixture noisy vocals ";
  std::set<std::string_view> tracks;
  for (const std::string_view row : rows) {
    const std::string name = lower_case(path_stem(name_in(row)));
    if (name.find(' ') == std::string::npos &&
        kStems.find(fmt::format(" {} ", name)) != std::string_view::npos)
      tracks.insert(folder_of(row));
  }
  // Slakh has a folder of stems within each track's.
  return tracks.size() > 1 && rows.size() >= 2 * tracks.size() && 2 * tracks.size() >= folders.size();
}

bool is_video_of_speaker(std::string_view folder) {
  const std::string_view speaker = last_name_of(parent_of(folder));
  return speaker.size() > 2 && speaker.starts_with("id") &&
         speaker.find_first_not_of("0123456789", 2) == std::string_view::npos;
}

/// A Kaldi folder counts as one file, which is its wav.scp.
std::vector<bool> repeats_of_kaldi(RelativePaths sides) {
  std::vector<bool> repeats(sides.size());
  for (const KaldiFolder& folder : kaldi_folders_among(sides)) {
    for (auto side = std::ranges::lower_bound(sides, std::string_view(folder.prefix));
         side != sides.end() && side->starts_with(folder.prefix); ++side) {
      repeats[static_cast<std::size_t>(side - sides.begin())] =
          is_kaldi_table(name_in(*side)) && side->substr(folder.prefix.size()) != kWavScp;
    }
  }
  return repeats;
}

std::vector<FolderSurvey::Unread> unread_among(RelativePaths rows, RelativePaths sides,
                                               const SideFiles& found) {
  constexpr std::size_t kMostGroups = 32;
  const std::vector<bool> repeats = repeats_of_kaldi(sides);
  std::map<std::string, std::vector<std::string_view>> groups;
  for (std::size_t side = 0; side < sides.size(); ++side) {
    if (found.is_read[side] || repeats[side]) continue;
    groups[lower_case(sides[side].substr(path_stem(sides[side]).size()))].push_back(sides[side]);
  }
  if (groups.empty()) return {};
  const auto clip_of = [](std::string_view path) { return checksum(path_stem(name_in(path))); };
  std::vector<std::uint64_t> clips(rows.size());
  std::ranges::transform(rows, clips.begin(), clip_of);
  std::ranges::sort(clips);
  std::vector<FolderSurvey::Unread> unread;
  for (const auto& [suffix, files] : groups) {
    if (unread.size() == kMostGroups) break;
    const auto namesakes = std::ranges::count_if(
        files, [&](std::string_view file) { return std::ranges::binary_search(clips, clip_of(file)); });
    const bool is_beside = std::ranges::any_of(
        rows, [stem = path_stem(files.front())](std::string_view row) { return path_stem(row) == stem; });
    unread.push_back({valid_utf8(files.front()), files.size(), 2 * namesakes > std::ssize(files), is_beside});
  }
  return unread;
}

void note_labels(FolderSurvey& survey, RelativePaths sides, const SideFiles& found) {
  survey.has_labels = !found.tables.empty() || !found.sidecars.empty();
  for (const auto& [kind, side] : found.tables) {
    const std::string kaldi_text = fmt::format("{}text", folder_of(sides[side]));
    survey.has_text =
        survey.has_text || kind == SideTable::kTranscripts || kind == SideTable::kTwoTranscripts ||
        (kind == SideTable::kKaldi && std::ranges::binary_search(sides, std::string_view(kaldi_text)));
    survey.has_metadata = survey.has_metadata || kind == SideTable::kMetadata;
  }
  std::vector<std::string_view> documents;
  for (const SideFiles::Sidecar& sidecar : found.sidecars) {
    survey.has_text = survey.has_text || sidecar.field == "text";
    if (sidecar.field.empty()) documents.push_back(sides[sidecar.side]);
  }
  const std::size_t samples = std::min<std::size_t>(documents.size(), 3);
  for (std::size_t i = 0; i < samples; ++i)
    survey.documents.push_back(valid_utf8(documents[i * documents.size() / samples]));
}

}  // namespace

FolderSurvey survey_folder(RelativePaths rows, RelativePaths sides, bool rows_are_folders,
                           const FolderSplits& splits) {
  const SideFiles found = match_side_files(rows, sides, rows_are_folders);
  FolderSurvey survey{.unread = unread_among(rows, sides, found)};
  note_labels(survey, sides, found);
  if (rows_are_folders || rows.empty()) return survey;
  const std::set<std::string_view> folders = folders_of_rows(rows);
  survey.has_stems = are_stems(rows, folders);
  survey.has_speakers_and_videos = std::ranges::all_of(folders, is_video_of_speaker);
  if (!found.tables.empty() || !survey.documents.empty() || survey.has_stems ||
      std::ranges::count(found.sidecars, "label", &SideFiles::Sidecar::field) > 0)
    return survey;
  survey.has_classes = are_classes(folders, std::max<std::size_t>(1, splits.size()));
  for (const auto& [split, positions] : splits) {
    std::set<std::string_view> own;
    for (const std::uint64_t position : positions) own.insert(folder_of(rows[position]));
    if (split != kUnassignedSplit && are_classes(own, 1)) survey.splits_with_classes.push_back(split);
  }
  return survey;
}

void to_json(Json& json, const FolderSurvey& survey) {
  json = {{"labels", survey.has_labels},
          {"text", survey.has_text},
          {"metadata", survey.has_metadata},
          {"documents", survey.documents},
          {"classes", survey.has_classes},
          {"videos", survey.has_speakers_and_videos},
          {"stems", survey.has_stems},
          {"unread", Json::array()},
          {"splits_with_classes", survey.splits_with_classes}};
  for (const FolderSurvey::Unread& files : survey.unread)
    json["unread"].push_back({files.first, files.count, files.is_for_each_row, files.is_beside});
}

void from_json(const Json& json, FolderSurvey& survey) {
  survey = {.has_labels = json.at("labels"),
            .has_text = json.at("text"),
            .has_metadata = json.at("metadata"),
            .documents = json.at("documents"),
            .has_classes = json.at("classes"),
            .splits_with_classes = json.at("splits_with_classes"),
            .has_stems = json.at("stems"),
            .has_speakers_and_videos = json.at("videos")};
  for (const Json& files : json.at("unread"))
    survey.unread.push_back({files[0], files[1], files[2], files[3]});
}

}  // namespace shardwave
