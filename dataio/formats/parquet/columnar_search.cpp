#include "shardwave/dataio/formats/parquet/columnar_search.h"

#include <fmt/core.h>
#include <fnmatch.h>

#include <algorithm>
#include <filesystem>
#include <tuple>
#include <utility>

#include "shardwave/dataio/columnar/either_format.h"
#include "shardwave/dataio/core/waiting_work.h"
#include "shardwave/dataio/stores/stores.h"
#include "shardwave/dataio/table/file_names.h"

namespace shardwave {
namespace {

bool is_other_data(const FolderEntry& entry) {
  return content_by_name(entry.name).value_or(FolderContent::kNothing) < FolderContent::kText;
}

FileStamp stamp_if_known(std::optional<FileStamp> (*stamp)(const std::string&), const std::string& path) {
  try {
    return stamp(path).value_or(FileStamp{});
  } catch (const TransientIoError&) {
    throw;
  } catch (const IoError&) {
    return {};  // Whoever reads it reports that.
  }
}

}  // namespace

struct ColumnarSearch::Walk {
  std::vector<std::string> parts;
  std::vector<std::string> files;
  bool has_other_data = false;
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

  void look_at(const std::string& folder, const Parts& next, const FolderEntry& entry) {
    if (!matches(next, entry)) return;
    if (columnar::has_columnar_suffix(entry.name)) files.push_back(name_within(folder, entry.name));
    has_other_data = has_other_data || is_other_data(entry);
  }
};

std::string name_within(const std::string& folder, const std::string& name) {
  return folder.empty() ? name : fmt::format("{}/{}", folder, name);
}

ColumnarSearch::ColumnarSearch(std::string base) : base_(std::move(base)), store_(store_of(base_)) {}

FileStamp ColumnarSearch::stamp_now(const std::string& name) const {
  return stamp_if_known(stamp_of, path_of(name));
}

std::optional<std::string> ColumnarSearch::read(const std::string& name) {
  const std::string path = path_of(name);
  stamps_[name] = stamp_if_known(settled_stamp_of, path);
  return entry_kind(path) == EntryKind::kFile ? std::optional(read_text_file(path)) : std::nullopt;
}

ColumnarSearch::Listing ColumnarSearch::list(const std::string& folder) const {
  // Stamped first, so that a change during the listing shows at the next opening.
  Listing listing{.stamp = stamp_if_known(settled_stamp_of, path_of(folder))};
  listing.failure = store_.visit(path_of(folder), [&](FolderEntry entry) {
    if (!is_clutter(entry.name)) listing.entries.push_back(std::move(entry));
    return true;
  });
  std::ranges::sort(listing.entries, {}, &FolderEntry::name);
  return listing;
}

void ColumnarSearch::list_all(std::vector<std::string> folders) {
  std::erase_if(folders, [&](const std::string& folder) { return listed_.contains(folder); });
  std::vector<Listing> listings(folders.size());
  for_each_waiting(folders.size(), [&](std::uint64_t i) { listings[i] = list(folders[i]); });
  for (std::size_t i = 0; i < folders.size(); ++i) {
    const std::error_code failure = listings[i].failure;
    if (failure && failure != std::errc::no_such_file_or_directory && failure != std::errc::not_a_directory) {
      failed_folder_ = folders[i];
      failure_ = failure;
    }
    stamps_[folders[i]] = listings[i].stamp;
    listed_[folders[i]] = std::move(listings[i].entries);
  }
}

std::optional<bool> ColumnarSearch::glance_at(const std::string& folder, int& folders_left) const {
  std::optional<bool> is_columnar;
  std::vector<std::string> below;
  std::ignore = store_.visit(path_of(folder), [&](const FolderEntry& entry) {
    if (is_clutter(entry.name)) return true;
    if (entry.kind == EntryKind::kFolder) {
      below.push_back(name_within(folder, entry.name));
    } else if (columnar::has_columnar_suffix(entry.name) || is_other_data(entry)) {
      is_columnar = !is_other_data(entry);
    }
    return !is_columnar.has_value();
  });
  std::ranges::sort(below);
  for (const std::string& next : below) {
    if (is_columnar.has_value() || --folders_left <= 0) break;
    is_columnar = glance_at(next, folders_left);
  }
  return is_columnar;
}

bool ColumnarSearch::glance() const {
  // Other formats' folders must not pay for a long search.
  int folders_left = 20;
  return glance_at("", folders_left).value_or(false);
}

void ColumnarSearch::walk_on(Walk& walk, const std::string& folder, const Parts& next) {
  std::vector<std::string> below;
  std::vector<Parts> parts_below;
  for (const FolderEntry& entry : listed_.at(folder)) {
    walk.look_at(folder, next, entry);
    if (entry.kind != EntryKind::kFolder) continue;
    Parts later = walk.after(next, entry.name);
    std::string name = name_within(folder, entry.name);
    if (later.empty() || *later.begin() == walk.parts.size()) continue;
    if (entry.is_linked_folder && !walk.linked.insert(store_.real(path_of(name))).second) continue;
    below.push_back(std::move(name));
    parts_below.push_back(std::move(later));
  }
  if (!walk.has_other_data) list_all(below);
  for (std::size_t i = 0; i < below.size() && !walk.has_other_data; ++i)
    walk_on(walk, below[i], parts_below[i]);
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
  list_all({folder});
  walk_on(walk, folder, walk.with_skips({first}));
  if (walk.has_other_data) return {};
  std::ranges::sort(walk.files);
  return std::move(walk.files);
}

void ColumnarSearch::require_all_listed() const {
  if (failure_) throw_system_error(path_of(failed_folder_), "list the folder", failure_.value());
}

}  // namespace shardwave
