#include "shardwave/dataio/formats/manifest/manifest_audio.h"

#include <fmt/core.h>

#include <algorithm>
#include <filesystem>
#include <set>
#include <utility>

#include "shardwave/dataio/audio/audio_file.h"
#include "shardwave/dataio/columns/cut_clips.h"
#include "shardwave/dataio/columns/name_on_disk.h"
#include "shardwave/dataio/core/text.h"

namespace shardwave {
namespace {

namespace fs = std::filesystem;

constexpr std::size_t kLongestPath = 4095;

bool is_command(std::string_view path) { return path.ends_with('|') || path.starts_with("pipe:"); }

bool looks_like_url(std::string_view path) {
  const std::size_t colon = path.find(':');
  return colon != std::string_view::npos && colon < path.find('/') && path.substr(colon).starts_with("://");
}

bool is_there(const fs::path& path) { return entry_kind(path) != EntryKind::kMissing; }

std::string local_path(const ManifestAudio& audio, const Metas& metas, std::uint64_t row,
                       const fs::path& base) {
  std::string path = audio.path_of(row);
  // Some files of Clotho start with a space.
  const bool keeps_space = path.starts_with(' ') && !is_there(base / trimmed(path)) && is_there(base / path);
  if (trimmed(path).size() < path.size() && !keeps_space) path = std::string(trimmed(path));
  if (path.empty()) throw DataError(metas.place(row), "names no audio file", "fix or remove the row");
  if (is_command(path)) {
    throw DataError(metas.place(row),
                    fmt::format("'{}' is a shell command, which is never run", excerpt(path)),
                    "save its output as an audio file and name that");
  }
  if (looks_like_url(path)) {
    try {
      return path_from("", path);
    } catch (const UsageError& refusal) {
      throw DataError(metas.place(row), refusal.finding(), refusal.remedy());
    }
  }
  if (path.size() > kLongestPath) {
    throw DataError(metas.place(row), fmt::format("'{}' is too long for a path", excerpt(path)),
                    "name the right field with " + option("path_field"));
  }
  // The manifest was written on Windows.
  if (path.find('\\') != std::string::npos && !is_there(path_from(base, path)))
    std::ranges::replace(path, '\\', '/');
  return path;
}

/// Whether local_path() would return it as it is.
bool is_plain(std::string_view path) {
  return trimmed(path).size() == path.size() && !is_command(path) && !looks_like_url(path) &&
         path.size() <= kLongestPath && path.find('\\') == std::string_view::npos;
}

PlainPaths only_plain(PlainPaths written) {
  return [written = std::move(written)](std::uint64_t first, std::uint64_t count, std::string& buffer) {
    std::vector<std::string_view> paths = written(first, count, buffer);
    // A few searches of all the paths together clear most blocks.
    const auto occurs = [&](char letter) { return buffer.find(letter) != std::string::npos; };
    const bool is_clear = std::ranges::none_of(std::string_view(":|\\"), occurs);
    for (std::string_view& path : paths) {
      const bool is_surely_plain =
          is_clear && !path.empty() && path.size() <= kLongestPath && path.front() > ' ' && path.back() > ' ';
      if (!is_surely_plain && !is_plain(path)) path = {};
    }
    return paths;
  };
}

/// One folder serves all rows, so that a row's meaning never depends on which other files exist.
fs::path choose_base(const fs::path& folder, const fs::path& working, const ManifestAudio& audio,
                     const Metas& metas) {
  const std::uint64_t samples = std::min<std::uint64_t>(metas.rows(), 100);
  for (const fs::path& base : {folder, working}) {
    // Where paths start elsewhere, the lack of their first folder rules out all of them.
    std::set<fs::path> lacking;
    for (std::uint64_t i = 0; i < samples; ++i) {
      try {
        const std::string path = local_path(audio, metas, i * metas.rows() / samples, base);
        const fs::path top = *fs::path(path).begin();
        if (path.starts_with('/') || looks_like_url(path) || lacking.contains(top)) continue;
        if (is_there(path_from(base, path)) || name_on_disk(base, path)) return base;
        if (top != path && !is_there(base / top) && !name_on_disk(base, top)) lacking.insert(top);
      } catch (const DataError&) {
        continue;  // The column reports it.
      }
    }
  }
  return folder;
}

fs::path base_for(const fs::path& source, const fs::path& working, const ManifestAudio& audio,
                  const Metas& metas, const OpenOptions& options) {
  return options.root.empty() ? choose_base(source.parent_path(), working, audio, metas)
                              : path_from(working, options.root);
}

}  // namespace

bool are_cut_already(const std::string& manifest, const Metas& metas, const ManifestAudio& audio,
                     const OpenOptions& options) {
  const fs::path base = base_for(absolute_path(manifest), fs::current_path(), audio, metas, options);
  const std::uint64_t samples = std::min<std::uint64_t>(metas.rows(), 16);
  bool has_seen_one = false;
  for (std::uint64_t i = 0; i < samples; ++i) {
    const std::uint64_t row = i * metas.rows() / samples;
    try {
      const fs::path path = path_from(base, local_path(audio, metas, row, base));
      if (!is_there(path)) continue;
      const AudioFormat file = AudioScan(scan_audio(open_file(path))).format;
      if (!is_as_long_as(audio.spans.of(row, file), file)) return false;
      has_seen_one = true;
    } catch (const DataError&) {
      return false;
    }
  }
  return has_seen_one;
}

LazyColumn manifest_audio_column(const std::string& manifest, const std::shared_ptr<const Metas>& metas,
                                 const ManifestAudio& audio, const OpenOptions& options, PlainRows plain) {
  if (plain.paths) plain.paths = only_plain(std::move(plain.paths));
  const auto open = [=, working = fs::current_path()]() mutable {
    const fs::path source = path_from(working, manifest);
    const fs::path base = base_for(source, working, audio, *metas, options);
    const auto file_of = [audio, metas, base](std::uint64_t row) {
      return FileRef{.path = local_path(audio, *metas, row, base)};
    };
    return open_audio_files(
        {.source = source, .key = audio.key, .base = base, .metas = metas, .file_of = file_of}, audio.spans,
        options, std::exchange(plain, {}));
  };
  return {"audio", open};
}

}  // namespace shardwave
