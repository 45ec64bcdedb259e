#include "shardwave/dataio/formats/folder/track_folders.h"

#include <fmt/core.h>

#include <algorithm>
#include <filesystem>
#include <iterator>
#include <limits>
#include <map>
#include <memory>
#include <ranges>
#include <set>
#include <utility>

#include "shardwave/dataio/columns/picked_clips.h"
#include "shardwave/dataio/columns/stems.h"
#include "shardwave/dataio/core/json.h"
#include "shardwave/dataio/core/sort_stably.h"
#include "shardwave/dataio/core/text.h"
#include "shardwave/dataio/formats/folder/side_files.h"
#include "shardwave/dataio/index/index_store.h"
#include "shardwave/dataio/labels/added_fields.h"
#include "shardwave/dataio/metas/derived_metas.h"

namespace shardwave {
namespace {

constexpr std::uint64_t kNoStem = std::numeric_limits<std::uint64_t>::max();
constexpr std::size_t kMostStems = 256;

/// The positions of each track's files, by the track's folder with its closing slash.
std::map<std::string_view, std::vector<std::uint64_t>> files_by_track(RelativePaths files) {
  std::set<std::string_view> folders;
  for (const std::string_view file : files) folders.insert(folder_of(file));
  std::map<std::string_view, std::vector<std::uint64_t>> tracks;
  for (const std::string_view folder : folders) {
    if (tracks.empty() || !folder.starts_with(tracks.rbegin()->first)) tracks[folder];
  }
  for (std::uint64_t i = 0; i < files.size(); ++i)
    std::prev(tracks.upper_bound(folder_of(files[i])))->second.push_back(i);
  return tracks;
}

std::string_view path_of_track(std::string_view folder) {
  return folder.empty() ? "." : folder.substr(0, folder.size() - 1);
}

std::string stem_of_file(std::string_view file) { return valid_utf8(path_stem(name_in(file))); }

std::vector<std::string> stems_among(RelativePaths files, const std::string& source) {
  // Of Vocals and vocals, the column has the later spelling.
  std::map<std::string, std::string> names;
  for (const std::string_view file : files) {
    const std::string name = stem_of_file(file);
    std::string& spelling = names[lower_case(name)];
    spelling = std::max(spelling, name);
    if (names.size() <= kMostStems) continue;
    throw DataError(
        {.file = source},
        fmt::format("its files have more than {} different names, which would be columns", kMostStems),
        fmt::format("leave out {}", option("row_per")));
  }
  std::vector<std::string> stems;
  std::ranges::copy(names | std::views::values, std::back_inserter(stems));
  sort_stably(stems, [](const std::string& name) {
    return lower_case(name) != "mix" && lower_case(name) != "mixture";
  });
  return stems;
}

Json write_tracks(IndexWriter& writer, const std::string& source, const FolderListing& listing) {
  const std::vector<std::string_view> files = listing.paths();
  // Every split has all columns.
  const std::vector<std::string_view> all = listing.paths_of_all_splits();
  const std::vector<std::string> stems = stems_among(all, source);
  std::uint64_t incomplete = 0;
  std::string example;
  for (const auto& [folder, positions] : files_by_track(files)) {
    std::vector<std::uint64_t> own(stems.size(), kNoStem);
    for (const std::uint64_t position : positions) {
      const std::string name = lower_case(stem_of_file(files[position]));
      const auto stem =
          std::ranges::find(stems, name, [](const std::string& any) { return lower_case(any); });
      std::uint64_t& place = own[static_cast<std::size_t>(stem - stems.begin())];
      if (place != kNoStem) {
        throw DataError({.file = source},
                        fmt::format("{} and {} would both be the column '{}' of the folder '{}'",
                                    files[place], files[position], name, path_of_track(folder)),
                        "move or rename one, or move the audio that lies above the tracks' folders");
      }
      place = position;
    }
    if (const auto absent = std::ranges::find(own, kNoStem); absent != own.end() && incomplete++ == 0) {
      example = fmt::format("'{}' in '{}'", stems[static_cast<std::size_t>(absent - own.begin())],
                            valid_utf8(path_of_track(folder)));
    }
    writer.section("tracks").add(writer.section("text").add_text(path_of_track(folder)));
    writer.section("files").append(std::as_bytes(std::span(own)));
  }
  std::vector<std::string_view> tracks;
  for (const auto& track : files_by_track(all)) tracks.push_back(path_of_track(track.first));
  return {{"stems", stems},
          {"incomplete", incomplete},
          {"example", example},
          {"survey", survey_folder(tracks, listing.side_files(), true, {})}};
}

/// The field that tells which stems a track has.
class StemNames : public Metas {
 public:
  explicit StemNames(TrackFolders tracks) : tracks_(std::move(tracks)) {}

  std::uint64_t rows() const override { return tracks_.size(); }
  std::vector<FieldSummary> fields() const override { return {{"stem_names", rows()}}; }
  Place place(std::uint64_t row) const override {
    return {.file = std::string(tracks_.path(row)), .row = row};
  }
  std::uint64_t identity() const override { return 0; }
  Json row(std::uint64_t row) const override {
    Json names = Json::array();
    for (std::size_t stem = 0; stem < tracks_.stems().size(); ++stem) {
      if (tracks_.file_of(row, stem)) names.push_back(tracks_.stems()[stem]);
    }
    return {{"stem_names", std::move(names)}};
  }

 private:
  TrackFolders tracks_;
};

PickedClip clip_of_track(const TrackFolders& tracks, std::uint64_t track, std::size_t stem) {
  if (const std::optional<std::uint64_t> own = tracks.file_of(track, stem)) return {*own, false};
  // Every track has a file.
  for (std::size_t other = 0;; ++other) {
    if (const std::optional<std::uint64_t> first = tracks.file_of(track, other)) return {*first, true};
  }
}

}  // namespace

TrackFolders::TrackFolders(const std::string& folder, const FolderListing& listing,
                           const OpenOptions& options)
    : index_(open_index({.source = folder,
                         .kind = fmt::format("tracks-3 {}", listing.part()),
                         .inputs = listing.identity_of_names(),
                         .build = [&](IndexWriter& writer) { return write_tracks(writer, folder, listing); }},
                        options)),
      stems_(index_->summary().at("stems").get<std::vector<std::string>>()) {
  if (const std::uint64_t incomplete = index_->summary().at("incomplete"); incomplete > 0) {
    options.observer.warn(printable(
        fmt::format("{}: {} of {} tracks lack a stem, such as {}, and have silence in its place", folder,
                    incomplete, size(), index_->summary().at("example").get<std::string>())));
  }
}

std::uint64_t TrackFolders::size() const { return index_->records<TextRef>("tracks").size(); }

std::string_view TrackFolders::path(std::uint64_t track) const {
  return index_->records<TextRef>("tracks")[track].in(index_->records<char>("text"));
}

FolderSurvey TrackFolders::survey() const { return index_->summary().at("survey"); }

std::optional<std::uint64_t> TrackFolders::file_of(std::uint64_t track, std::size_t stem) const {
  const std::uint64_t file = index_->records<std::uint64_t>("files")[(track * stems_.size()) + stem];
  return file == kNoStem ? std::nullopt : std::optional(file);
}

Table table_of_tracks(const std::string& folder, const TrackFolders& tracks, std::uint64_t identity,
                      LazyColumn files) {
  const auto own = one_field_metas(
      [folder, tracks](std::uint64_t row) -> std::string {
        return std::filesystem::path(folder) / tracks.path(row);
      },
      tracks.size(), checksum("tracks", identity), "path",
      [tracks](std::uint64_t row) { return valid_utf8(tracks.path(row)); });
  Table table{.format = "folder",
              .metas = with_added_fields(own, std::make_shared<StemNames>(tracks), Precedence::kOwnFields),
              .group_field = "path"};
  std::vector<LazyColumn> shared{std::move(files)};
  const OpenMixture open_files = share_mixture(shared);
  for (std::size_t stem = 0; stem < tracks.stems().size(); ++stem) {
    const auto pick = [tracks, stem](std::uint64_t row) { return clip_of_track(tracks, row, stem); };
    table.columns.push_back(
        {tracks.stems()[stem], [=, rows = tracks.size()] { return picked_clips(open_files(), rows, pick); }});
  }
  return table;
}

}  // namespace shardwave
