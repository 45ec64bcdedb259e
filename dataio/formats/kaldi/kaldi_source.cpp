#include "shardwave/dataio/formats/kaldi/kaldi_source.h"

#include <fmt/core.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <array>
#include <filesystem>
#include <utility>

#include "shardwave/dataio/columns/audio_files.h"
#include "shardwave/dataio/core/json.h"
#include "shardwave/dataio/core/text.h"
#include "shardwave/dataio/labels/label_index.h"
#include "shardwave/dataio/metas/text_column.h"

namespace shardwave {
namespace {

namespace fs = std::filesystem;

std::string audio_path_in(const Metas& metas, std::uint64_t row) {
  static const std::array<std::string, 1> names{"path"};
  return metas.pick(row, names)[0];
}

TimeSpan span_of_utterance(const Metas& metas, std::uint64_t row, const AudioFormat& file) {
  static const std::array<std::string, 3> names{"start", "end", "channel"};
  const Json values = metas.pick(row, names);
  TimeSpan span;
  if (!values[0].is_null()) span.offset_s = values[0].get<double>();
  if (!values[1].is_null()) span.duration_s = values[1].get<double>() - values[0].get<double>();
  if (values[2].is_null()) return span;
  const int channel = values[2];
  if (channel >= file.channels) {
    throw DataError(
        metas.place(row),
        fmt::format("wants channel {}, counted from 0, of a file with {}", channel, file.channels),
        "fix or remove the line");
  }
  span.channels.order = {channel};
  return span;
}

/// Kaldi's paths start at the recipe, which is a few folders above its data.
fs::path where_paths_start(const fs::path& folder, const fs::path& working, const Metas& metas) {
  constexpr int kMostLevels = 5;
  std::vector<fs::path> bases{folder};
  while (std::ssize(bases) <= kMostLevels && bases.back().parent_path().has_filename() &&
         !bases.back().parent_path().native().ends_with(':') && is_folder(bases.back().parent_path()))
    bases.push_back(bases.back().parent_path());
  bases.push_back(working);
  const std::uint64_t samples = std::min<std::uint64_t>(metas.rows(), 8);
  for (std::uint64_t i = 0; i < samples; ++i) {
    const std::string path = audio_path_in(metas, i * metas.rows() / samples);
    if (path.starts_with('/') || store_of(path).is_remote()) continue;
    const auto found =
        std::ranges::find_if(bases, [&](const fs::path& base) { return is_offered(path_from(base, path)); });
    if (found != bases.end()) return *found;
  }
  return folder;
}

Table open_kaldi(const std::string& base, const std::vector<KaldiFolder>& folders,
                 const OpenOptions& options) {
  std::uint64_t names = 0;
  for (const KaldiFolder& folder : folders) {
    names = checksum(fmt::format("{} {}", folder.prefix, fmt::join(folder.names, " ")), names);
    if (folder.unread.empty()) continue;
    options.observer.warn(printable(fmt::format("{}: these files beside {}wav.scp are not read: {}", base,
                                                folder.prefix, fmt::join(folder.unread, ", "))));
  }
  const auto read = [folders](LabelWriter& writer) {
    std::uint64_t rows = 0;
    for (const KaldiFolder& folder : folders) rows = write_kaldi_rows(folder, writer, rows);
    return rows;
  };
  const std::string key = fmt::format("kaldi-1 {}", options.split);
  const std::shared_ptr<const Metas> metas = open_labels({base, key, names, read}, options);
  const fs::path home =
      path_from(real_path(base), folders.front().prefix + std::string(kWavScp)).parent_path();
  if (metas->rows() == 0) {
    const bool has_segments = std::ranges::count(folders.front().names, kKaldiSegments) > 0;
    throw DataError({.file = home / (has_segments ? kKaldiSegments : kWavScp)}, "holds no rows",
                    "check that it is the right file");
  }

  const auto open_audio = [=, source = absolute_path(base), working = fs::current_path()] {
    const RowFiles files{
        .source = source,
        .key = key,
        .base = options.root.empty() ? where_paths_start(home, working, *metas)
                                     : path_from(working, options.root),
        .metas = metas,
        .file_of = [metas](std::uint64_t row) { return FileRef{.path = audio_path_in(*metas, row)}; }};
    const auto span_of = [metas](std::uint64_t row, const AudioFormat& file) {
      return span_of_utterance(*metas, row, file);
    };
    return open_audio_files(files, {.key = key, .of = span_of, .remedy = "fix or remove the line"}, options);
  };
  Table table{.format = "Kaldi",
              .metas = metas,
              .columns = {{"audio", open_audio}},
              .group_field = "path",
              .traits = {.groups_by_file = true}};
  if (std::optional<LazyColumn> text = text_column(metas, base, options))
    table.columns.push_back(std::move(*text));
  return table;
}

std::string split_of_folder(const KaldiFolder& folder) {
  return valid_utf8(folder.prefix.substr(0, folder.prefix.size() - 1));
}

std::optional<Source> recognise_wav_scp(const Candidate& candidate, const OpenOptions& options) {
  if (candidate.kind != EntryKind::kFile || file_name_of(candidate.path) != kWavScp) return std::nullopt;
  // With these it is read as a table like any other.
  if (!options.header.empty() || !options.fields.path.empty()) return std::nullopt;
  const fs::path folder = absolute_path(candidate.path).parent_path();
  KaldiFolder tables;
  for (const FolderEntry& entry : candidate.store->list(folder)) {
    if (entry.kind == EntryKind::kFile) tables.add(entry.name);
  }
  std::ranges::sort(tables.names);
  std::ranges::sort(tables.unread);
  return kaldi_source(folder, {tables}, options);
}

}  // namespace

std::vector<KaldiFolder> kaldi_folders_among(std::span<const std::string_view> files) {
  const auto prefix_of = [](std::string_view file) { return file.substr(0, file.rfind('/') + 1); };
  std::vector<std::string_view> prefixes;
  for (const std::string_view file : files) {
    if (file.substr(prefix_of(file).size()) == kWavScp) prefixes.push_back(prefix_of(file));
  }
  std::ranges::sort(prefixes);
  std::vector<KaldiFolder> folders;
  for (const std::string_view prefix : prefixes) {
    // Such as split4/1/, which repeats a part of its parent.
    if (!folders.empty() && prefix.starts_with(folders.back().prefix)) continue;
    folders.push_back({.prefix = std::string(prefix)});
    for (auto file = std::ranges::lower_bound(files, prefix);
         file != files.end() && file->starts_with(prefix); ++file) {
      const std::string_view name = file->substr(prefix.size());
      if (prefix_of(name).empty()) folders.back().add(name);
    }
  }
  return folders;
}

Source kaldi_source(const std::string& base, std::vector<KaldiFolder> folders, const OpenOptions& options) {
  Source source;
  if (folders.size() > 1 && options.split == "all") {
    source.splits = {options.split};
  } else if (folders.size() > 1) {
    source.splits.resize(folders.size());
    std::ranges::transform(folders, source.splits.begin(), split_of_folder);
    std::erase_if(folders,
                  [&](const KaldiFolder& folder) { return split_of_folder(folder) != options.split; });
  }
  source.open_split = [base, folders = std::move(folders), options] {
    return open_kaldi(base, folders, options);
  };
  return source;
}

/// A wav.scp that is named itself. The format of folders hands over those that hold one.
extern Format kaldi_format() {
  return {.name = "Kaldi",
          .recognise = recognise_wav_scp,
          .options = {"root", "text_field"},
          .needs_listing = true};
}

}  // namespace shardwave
