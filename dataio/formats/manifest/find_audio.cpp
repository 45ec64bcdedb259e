#include "shardwave/dataio/formats/manifest/find_audio.h"

#include <fmt/core.h>

#include <algorithm>
#include <iterator>
#include <utility>

#include "shardwave/dataio/core/json.h"
#include "shardwave/dataio/core/text.h"
#include "shardwave/dataio/formats/manifest/audio_folders.h"
#include "shardwave/dataio/formats/manifest/id_join.h"
#include "shardwave/dataio/formats/manifest/row_paths.h"
#include "shardwave/dataio/stores/stores.h"
#include "shardwave/dataio/table/fields.h"
#include "shardwave/dataio/table/nested_fields.h"

namespace shardwave {
namespace {

/// A path, or a command, that needs no folder to start from.
bool stands_alone(const std::string& path) {
  return path.starts_with('/') || path.find("://") != std::string::npos || path.ends_with('|');
}

bool lies_in(const std::filesystem::path& folder, const std::string& path) {
  return entry_kind(path_from(folder, path)) == EntryKind::kFile;
}

}  // namespace

AudioFinder::AudioFinder(const std::string& manifest, std::shared_ptr<const Metas> all,
                         std::shared_ptr<const Metas> metas, std::vector<std::string> paths,
                         OpenOptions options)
    : table_(absolute_path(manifest)),
      all_(std::move(all)),
      metas_(std::move(metas)),
      paths_(std::move(paths)),
      options_(std::move(options)) {
  if (!options_.root.empty()) options_.root = absolute_path(options_.root);
}

std::vector<std::string> AudioFinder::sampled_paths(std::uint64_t most) const {
  const FieldPicker picker(*metas_, paths_);
  const std::uint64_t count = paths_.empty() ? 0 : std::min(metas_->rows(), most);
  std::vector<std::string> paths;
  for (std::uint64_t i = 0; i < count; ++i) {
    for (const Json& value : picker.pick(i * metas_->rows() / count)) {
      std::string path(trimmed(name_in(value)));
      if (path.empty()) continue;
      std::ranges::replace(path, '\\', '/');
      paths.push_back(std::move(path));
      break;
    }
  }
  return paths;
}

bool AudioFinder::are_found_as_written() const {
  // Mostly the first row settles it.
  const auto is_found = [&](const std::string& path) {
    if (stands_alone(path)) return true;
    if (!options_.root.empty()) return lies_in(options_.root, path);
    return lies_in(table_.parent_path(), path) || lies_in(working_, path);
  };
  return std::ranges::any_of(sampled_paths(1), is_found) || std::ranges::any_of(sampled_paths(100), is_found);
}

std::vector<std::filesystem::path> AudioFinder::folders() const {
  if (options_.root.empty()) return audio_folders_near(table_);
  if (store_of(options_.root.native()).can_list()) return {options_.root};
  return {};
}

std::optional<FoundAudio> AudioFinder::joined(std::vector<std::filesystem::path> folders,
                                              std::vector<std::string> fields, bool is_field_known) const {
  const std::optional<IdJoin> join =
      join_ids_to_files(*all_, {table_, std::move(folders), std::move(fields), is_field_known}, options_);
  if (!join) return std::nullopt;
  return FoundAudio{join->audio(metas_), join->files.folder(), join->field};
}

std::optional<FoundAudio> AudioFinder::by_ids() const {
  if (options_.old_reading || options_.fields.path == kNoField) return std::nullopt;
  const std::vector<std::string> written = sampled_paths(1);
  if (std::ranges::any_of(written, [](const std::string& path) { return has_audio_suffix(path); }) ||
      (paths_.empty() ? !options_.files.empty() : are_found_as_written()))
    return std::nullopt;
  // WavCaps has the same word in place of each path, and its ids beside it.
  const std::vector<std::string> more = sampled_paths(8);
  const bool are_all_alike = std::ranges::all_of(more, [&](const std::string& path) {
    return path == more.front() && path.find_first_of("/.") == std::string::npos;
  });
  if (!options_.fields.path.empty() || !are_all_alike) return joined(folders(), {paths_.front()}, true);
  std::vector<std::string> fields = paths_;
  std::ranges::copy_if(field_names(*all_), std::back_inserter(fields), [&](const std::string& name) {
    return is_id_name(name) && std::ranges::count(paths_, name) == 0;
  });
  try {
    return fields.empty() ? std::nullopt : joined(folders(), fields, false);
  } catch (const IoError& failure) {
    if (!options_.root.empty()) throw;
    // Nobody asked for the search, and the table is of use without audio.
    options_.observer.warn(printable(
        fmt::format("{}: {}, so no audio was sought there", failure.place().file, failure.finding())));
    return std::nullopt;
  }
}

std::optional<FoundAudio> AudioFinder::by_names() const {
  if (options_.old_reading || are_found_as_written()) return std::nullopt;
  std::vector<std::filesystem::path> near = folders();
  // A look-up is much cheaper than a listing.
  const std::vector<std::string> written = sampled_paths(16);
  std::vector<std::filesystem::path> holding;
  std::ranges::copy_if(near, std::back_inserter(holding), [&](const std::filesystem::path& folder) {
    return std::ranges::any_of(written, [&](const std::string& path) { return lies_in(folder, path); });
  });
  if (holding.size() == 1)
    return FoundAudio{audio_in_fields(metas_, paths_), holding.front(), paths_.front()};
  return joined(std::move(near), {paths_.front()}, true);
}

}  // namespace shardwave
