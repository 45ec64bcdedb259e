#include "shardwave/dataio/formats/parquet/columnar_search.h"

#include <fmt/core.h>
#include <fnmatch.h>

#include <algorithm>
#include <filesystem>
#include <utility>

#include "shardwave/dataio/columnar/either_format.h"
#include "shardwave/dataio/stores/stores.h"
#include "shardwave/dataio/table/file_names.h"

namespace shardwave {

struct ColumnarSearch::Walk {
  std::vector<std::string> parts;
  std::vector<std::string> files;
  std::uint64_t text_files = 0;
  bool has_other_data = false;
  /// Other formats' folders must not pay for a long search.
  int folders_left = 20;
  std::set<std::filesystem::path> linked;

  /// A ** may stand for nothing.
  Parts with_skips(Parts next) const {
    for (const std::size_t part : next) {
      if (part < parts.size() && parts[part] == "**") next.insert(part + 1);
    }
    return next;
  }

  Parts after(const Parts& next, const std::string& name) const {
    Parts later;
    for (const std::size_t part : next) {
      if (part < parts.size() && ::fnmatch(parts[part].c_str(), name.c_str(), 0) == 0)
        later.insert(parts[part] == "**" ? part : part + 1);
    }
    return with_skips(later);
  }

  bool matches(const Parts& next, const FolderEntry& entry) const {
    return entry.kind != EntryKind::kFolder && after(next, entry.name).contains(parts.size());
  }

  bool is_over() const { return has_other_data || (files.empty() && folders_left <= 0); }

  /// Returns whether to go on.
  bool look_at(const Parts& next, const FolderEntry& entry) {
    const FolderContent content = content_by_name(entry.name).value_or(FolderContent::kNothing);
    if (content == FolderContent::kNothing || !matches(next, entry)) return true;
    text_files += content == FolderContent::kText ? 1 : 0;
    has_other_data = content != FolderContent::kText;
    return !has_other_data;
  }
};

ColumnarSearch::ColumnarSearch(std::string base) : base_(std::move(base)), store_(store_of(base_)) {}

const std::vector<FolderEntry>* ColumnarSearch::entries_of(Walk& walk, const std::string& folder,
                                                           const Parts& next) {
  if (const auto known = listed_.find(folder); known != listed_.end()) {
    const auto goes_on = [&](const FolderEntry& entry) { return walk.look_at(next, entry); };
    return std::ranges::all_of(known->second, goes_on) ? &known->second : nullptr;
  }
  std::vector<FolderEntry> entries;
  const std::error_code failure = store_.visit(path_of(folder), [&](FolderEntry entry) {
    return is_clutter(entry.name) || walk.look_at(next, entries.emplace_back(std::move(entry)));
  });
  if (walk.has_other_data) return nullptr;
  if (failure && failure != std::errc::no_such_file_or_directory && failure != std::errc::not_a_directory) {
    failed_folder_ = folder;
    failure_ = failure;
  }
  std::ranges::sort(entries, {}, &FolderEntry::name);
  return &(listed_[folder] = std::move(entries));
}

void ColumnarSearch::walk_on(Walk& walk, const std::string& folder, const Parts& next) {
  const std::vector<FolderEntry>* entries = entries_of(walk, folder, next);
  if (entries == nullptr) return;
  const auto below = [&](const FolderEntry& entry) {
    return folder.empty() ? entry.name : fmt::format("{}/{}", folder, entry.name);
  };
  for (const FolderEntry& entry : *entries) {
    if (columnar::has_columnar_suffix(entry.name) && walk.matches(next, entry))
      walk.files.push_back(below(entry));
  }
  // Only the search of a whole folder is a guess.
  if (walk.files.empty() && walk.parts == std::vector<std::string>{"**"}) --walk.folders_left;
  for (const FolderEntry& entry : *entries) {
    if (entry.kind != EntryKind::kFolder || walk.is_over()) continue;
    const Parts later = walk.after(next, entry.name);
    if (later.empty() || *later.begin() == walk.parts.size()) continue;
    if (!entry.is_linked_folder || walk.linked.insert(store_.real(path_of(below(entry)))).second)
      walk_on(walk, below(entry), later);
  }
}

std::vector<std::string> ColumnarSearch::find(const std::string& pattern) {
  Walk walk;
  for (const std::filesystem::path& part : std::filesystem::path(pattern)) {
    const std::string& name = part.native();
    // A card names nothing outside its folder.
    if (name == ".." || name.ends_with(':')) return {};
    const bool is_deep = name.starts_with("**") && name != "**";
    if (is_deep) walk.parts.emplace_back("**");
    if (!name.empty() && name != "." && name != "/") walk.parts.push_back(is_deep ? name.substr(1) : name);
  }
  if (walk.parts.empty()) return {};
  // The folders that it spells out need no listing.
  std::string folder;
  std::size_t first = 0;
  for (; first + 1 < walk.parts.size() && walk.parts[first].find_first_of("*?[") == std::string::npos;
       ++first)
    folder.append(folder.empty() ? "" : "/").append(walk.parts[first]);
  walk_on(walk, folder, walk.with_skips({first}));
  // A few notes may lie beside a single file.
  constexpr std::uint64_t kFewTexts = 2;
  if (walk.has_other_data || walk.text_files > std::max(kFewTexts, walk.files.size())) return {};
  std::ranges::sort(walk.files);
  return std::move(walk.files);
}

void ColumnarSearch::require_all_listed() const {
  if (failure_) throw_system_error(path_of(failed_folder_), "list the folder", failure_.value());
}

}  // namespace shardwave
