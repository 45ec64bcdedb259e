#include "shardwave/dataio/formats/folder/clip_finder.h"

#include <algorithm>

#include "shardwave/dataio/core/sort_stably.h"
#include "shardwave/dataio/labels/keyed_lines.h"

namespace shardwave {

ClipFinder::ClipFinder(RelativePaths files, RelativePaths rows) : rows_(rows) {
  clips_.reserve(files.size());
  std::uint64_t row = 0;
  for (const std::string_view file : files) {
    const bool is_row = row < rows.size() && rows[row] == file;
    clips_.push_back({clip_name_of(file), file, is_row ? std::optional(row++) : std::nullopt});
  }
  sort_stably(clips_, &Clip::name);
}

std::pair<std::uint64_t, std::uint64_t> ClipFinder::rows_below(std::string_view folder) const {
  const auto found = std::ranges::equal_range(
      rows_, folder, {}, [&](std::string_view path) { return path.substr(0, folder.size()); });
  return {found.begin() - rows_.begin(), found.end() - rows_.begin()};
}

std::span<const ClipFinder::Clip> ClipFinder::named(std::string_view name, std::string_view folder) const {
  return std::ranges::equal_range(clips_, std::pair(name, folder), {}, [&](const Clip& clip) {
    return std::pair(clip.name, clip.path.substr(0, folder.size()));
  });
}

const ClipFinder::Clip* ClipFinder::at(std::string_view path) const {
  const std::span<const Clip> found = named(clip_name_of(path), path);
  return !found.empty() && found.front().path == path ? found.data() : nullptr;
}

}  // namespace shardwave
