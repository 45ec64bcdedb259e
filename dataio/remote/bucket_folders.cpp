#include "shardwave/dataio/remote/bucket_folders.h"

#include <fmt/core.h>

#include <algorithm>
#include <limits>
#include <utility>
#include <vector>

#include "shardwave/dataio/remote/documents.h"

namespace shardwave {
namespace {

/// The first request for a folder asks for all that lies below it, which settles a small tree at once. If
/// there is more, the second begins again with the folder's own entries, so that subfolders can be listed in
/// parallel, and only where they are needed.
constexpr std::uint64_t kUpToFirstPage = 2;
constexpr std::uint64_t kUpToLastPage = std::numeric_limits<std::uint64_t>::max();
/// A page takes longer than a look-up, and the pages of a folder cannot be fetched in parallel.
constexpr std::uint64_t kLookUpsLikeAPage = 32;

BucketPage ask_for_page(const Url& folder, bool is_recursive, const std::string& cursor) {
  const std::string prefix = folder.path.empty() ? "" : folder.path.substr(1) + '/';
  // In the order of their names, as the signature needs them.
  const std::string query =
      fmt::format("{}{}encoding-type=url&list-type=2&max-keys=1000&prefix={}",
                  cursor.empty() ? "" : fmt::format("continuation-token={}&", percent_encoded(cursor, "")),
                  is_recursive ? "" : "delimiter=%2F&", percent_encoded(prefix, ""));
  std::optional<Document> answer;
  try {
    answer = fetch_document(folder, {.query = query});
  } catch (const AccessDenied& denial) {
    throw ListingDenied(denial.place(), denial.finding(), denial.remedy());
  }
  std::optional<BucketPage> page =
      answer ? parse_bucket_page(answer->body, prefix, folder.text()) : std::nullopt;
  if (page) return std::move(*page);
  throw ListingDenied({.file = folder.text()}, "cannot be listed: the server has no listing of such a bucket",
                      "check the URL and AWS_ENDPOINT_URL");
}

/// Passing over what lies in a folder without a name would drop rows unseen.
void refuse_nameless(const std::vector<FolderEntry>& entries, const Url& folder) {
  if (entries.empty() || !entries.front().name.empty()) return;
  throw IoError({.file = folder.text()}, "is followed by two slashes in some keys",
                "rename or remove these objects");
}

}  // namespace

BucketFolders::Finding BucketFolders::find(const Url& url) {
  const std::scoped_lock lock(mutex_);
  for (Url child = url; !child.path.empty(); child = child.parent()) {
    const auto folder = folders_.find(child.parent().text());
    if (folder == folders_.end()) continue;
    const auto found = folder->second.entries.find(child.name());
    if (found == folder->second.entries.end()) {
      if (folder->second.is_complete) return {.is_known = true};
    } else if (child.path == url.path) {
      // A store that lists no ETags is asked for each object's.
      const ListedEntry& entry = found->second;
      return {entry.is_folder || entry.size == 0 || !entry.tag.empty(), entry};
    } else {
      return {.is_known = !found->second.is_folder && folder->second.is_complete};
    }
  }
  return {};
}

void BucketFolders::expect_look_ups(const Url& folder, std::uint64_t count) {
  constexpr std::uint64_t kFewLookUps = 4;
  std::unique_lock lock(mutex_);
  const std::uint64_t expected = folders_[folder.text()].expected += count;
  lock.unlock();
  if (expected >= kFewLookUps) try_to_fetch(folder, kUpToFirstPage + (expected / kLookUpsLikeAPage));
}

void BucketFolders::note_look_up(const Url& object) {
  std::unique_lock lock(mutex_);
  std::set<std::string>& names = folders_[object.parent().text()].looked_up;
  if (names.size() < kLookUpsLikeAPage) names.insert(object.name());
  if (names.size() < kLookUpsLikeAPage) return;
  lock.unlock();
  try_to_fetch(object.parent(), kUpToFirstPage);
}

void BucketFolders::try_to_fetch(const Url& url, std::uint64_t requests) {
  try {
    fetch(url, requests);
  } catch (const IoError&) {
    return;  // The look-ups may be allowed, and otherwise report it.
  }
}

bool BucketFolders::is_folder(const Url& url) {
  if (const Finding found = find(url); found.is_known) return found.entry && found.entry->is_folder;
  try {
    const Folder& folder = fetch(url, 1);
    const std::scoped_lock lock(mutex_);
    return folder.exists;
  } catch (const ListingDenied&) {
    return false;
  }
}

bool BucketFolders::list_further(const Url& url, std::uint64_t pages) {
  Folder& folder = fetch(url, 0);
  std::unique_lock fetching(folder.fetching);
  const std::uint64_t requests = std::max<std::uint64_t>(folder.requests, 1) + pages;
  fetching.unlock();
  fetch(url, requests);
  const std::scoped_lock lock(mutex_);
  return folder.is_complete;
}

FileStamp BucketFolders::stamp(const Url& folder) {
  // A complete listing no longer changes.
  return stamp_of_listing(fetch(folder, kUpToLastPage).entries);
}

std::error_code BucketFolders::visit(const Url& folder, const std::function<bool(FolderEntry)>& take) {
  const Finding found = find(folder);
  const auto missing = std::make_error_code(std::errc::no_such_file_or_directory);
  if (found.is_known && !found.entry) return missing;
  std::vector<FolderEntry> given;
  // Each round copies all entries so far, so the rounds double.
  for (std::uint64_t requests = kUpToFirstPage;; requests *= 2) {
    const Folder& listed = fetch(folder, requests);
    std::unique_lock lock(mutex_);
    if (!listed.exists && !(found.entry && found.entry->is_folder)) return missing;
    const bool is_complete = listed.is_complete;
    std::vector<FolderEntry> entries = entries_in(listed.entries);
    lock.unlock();
    refuse_nameless(entries, folder);
    const auto goes_on = [&](const FolderEntry& entry) {
      return std::ranges::binary_search(given, entry.name, {}, &FolderEntry::name) || take(entry);
    };
    if (!std::ranges::all_of(entries, goes_on) || is_complete) return {};
    given = std::move(entries);
  }
}

BucketFolders::Folder& BucketFolders::fetch(const Url& url, std::uint64_t requests) {
  std::unique_lock lock(mutex_);
  Folder& folder = folders_[url.text()];
  lock.unlock();
  const std::scoped_lock fetching(folder.fetching);
  const auto is_complete = [&] {
    const std::scoped_lock shared(mutex_);
    return folder.is_complete;
  };
  while (!is_complete() && folder.requests < requests) {
    // Those who waited for this page share its failure, and do not each sit through the retries.
    if (folder.failure) std::rethrow_exception(folder.failure);
    try {
      fetch_page(url, folder);
    } catch (const IoError&) {
      folder.failure = std::current_exception();
    }
  }
  return folder;
}

void BucketFolders::fetch_page(const Url& url, Folder& folder) {
  const bool is_recursive = folder.requests == 0;
  const BucketPage page = ask_for_page(url, is_recursive, folder.cursor);
  const bool is_last = page.cursor.empty();
  if (!is_recursive && !is_last && !folder.earlier_cursors.insert(checksum(page.cursor)).second)
    throw IoError({.file = url.text()}, "has a listing that runs in a circle",
                  "check the store and any proxy");
  ++folder.requests;
  if (!is_recursive) folder.cursor = page.cursor;
  ListedTree tree{{"", {}}};
  for (const ListedPath& listed : page.paths) add_to_tree(tree, listed);

  const std::scoped_lock lock(mutex_);
  for (auto& [path, listing] : tree) {
    if (!path.empty() && !(is_recursive && is_last)) break;
    Folder& known = path.empty() ? folder : folders_[fmt::format("{}/{}", url.text(), path)];
    if (known.is_complete) continue;
    known.entries.merge(listing);
    for (const auto& [name, entry] : listing) {
      if (entry.is_folder) known.entries[name] = entry;
    }
    known.exists = known.exists || !page.paths.empty() || !is_last || url.path.empty();
    known.is_complete = is_last;
  }
}

}  // namespace shardwave
