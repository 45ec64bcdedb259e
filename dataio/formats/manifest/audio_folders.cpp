#include "shardwave/dataio/formats/manifest/audio_folders.h"

#include <algorithm>
#include <initializer_list>
#include <string>
#include <string_view>
#include <utility>

#include "shardwave/dataio/core/text.h"
#include "shardwave/dataio/formats/folder/folder_splits.h"
#include "shardwave/dataio/stores/stores.h"
#include "shardwave/dataio/table/file_names.h"

namespace shardwave {
namespace {

struct FolderGlance {
  /// In byte order.
  std::vector<std::string> folders;
  bool is_mostly_audio = false;
};

/// One page of a store's listing is enough to tell a folder of audio.
FolderGlance glance_at(const std::filesystem::path& folder) {
  constexpr std::size_t kEnoughAudio = 500;
  constexpr std::size_t kMostEntries = 100'000;
  FolderGlance glance;
  std::size_t audio = 0;
  std::size_t entries = 0;
  std::ignore = store_of(folder.native()).visit(folder, [&](FolderEntry entry) {
    if (is_clutter(entry.name)) return true;
    if (entry.kind == EntryKind::kFolder) {
      glance.folders.push_back(std::move(entry.name));
    } else if (has_audio_suffix(entry.name)) {
      ++audio;
    }
    return ++entries < kMostEntries && audio < kEnoughAudio;
  });
  glance.is_mostly_audio = audio == kEnoughAudio || (audio > 0 && audio >= glance.folders.size());
  std::ranges::sort(glance.folders);
  return glance;
}

bool has_any_part(const std::string& name, std::initializer_list<std::string_view> parts) {
  const std::string lower = lower_case(name);
  return std::ranges::any_of(parts,
                             [&](std::string_view part) { return lower.find(part) != std::string::npos; });
}

bool sounds_like_audio(const std::string& name) {
  return has_any_part(name, {"audio", "wav", "clips", "flac", "mp3", "recordings"});
}

bool sounds_like_tables(const std::string& name) {
  return has_any_part(name, {"meta", "ground_truth", "annotation", "label", "text", "transcript", "caption",
                             "manifest", "csv", "tsv", "json"});
}

/// As "development" is for "captions_development.csv".
bool is_named_after(const std::string& folder, const std::string& table) {
  const std::string stem = lower_case(table.substr(0, table.find('.')));
  const std::string name = lower_case(folder);
  if (!stem.ends_with(name)) return false;
  return stem.size() == name.size() ||
         std::string_view("_- ").find(stem[stem.size() - name.size() - 1]) != std::string_view::npos;
}

/// The folder, or the one in it that is for this table.
std::filesystem::path part_for(const std::filesystem::path& folder, const std::string& table) {
  for (const std::string& name : glance_at(folder).folders) {
    if (is_named_after(name, table)) return folder / name;
  }
  return folder;
}

bool tells_a_split(const std::string& name) {
  return has_held_out_split({name, "train"}) || has_held_out_split({name, "test"});
}

}  // namespace

bool is_for_another_split(std::string_view folders, const std::string& table) {
  if (folders.empty() || !tells_a_split(table)) return false;
  bool is_other = false;
  for (const std::filesystem::path& name : std::filesystem::path(folders)) {
    if (tells_a_split(name)) is_other = has_held_out_split({name.native(), table});
  }
  return is_other;
}

std::vector<std::filesystem::path> audio_folders_near(const std::filesystem::path& table) {
  if (!store_of(table.native()).can_list()) return {};
  const std::filesystem::path home = table.parent_path();
  const std::string name = file_name_of(table);
  const FolderGlance beside = glance_at(home);
  if (beside.is_mostly_audio) return {home};
  std::vector<std::filesystem::path> found;
  for (const std::string& folder : beside.folders) {
    if (is_for_another_split(folder, name)) continue;
    if (sounds_like_audio(folder)) {
      found.push_back(part_for(home / folder, name));
    } else if (is_named_after(folder, name)) {
      found.push_back(home / folder);
    }
  }
  if (!found.empty() || !sounds_like_tables(home.filename())) return found;
  for (const std::string& folder : glance_at(home.parent_path()).folders) {
    if (sounds_like_audio(folder) && folder != home.filename() && !is_for_another_split(folder, name))
      found.push_back(part_for(home.parent_path() / folder, name));
  }
  return found;
}

}  // namespace shardwave
