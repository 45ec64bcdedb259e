#pragma once

#include <cstdint>
#include <exception>
#include <functional>
#include <mutex>
#include <optional>
#include <set>
#include <string>
#include <unordered_map>

#include "shardwave/dataio/remote/bucket_page.h"
#include "shardwave/dataio/remote/requests.h"

namespace shardwave {

/// Also from a server that has no such bucket, or no listings.
class ListingDenied : public AccessDenied {
 public:
  using AccessDenied::AccessDenied;
};

/// The folders of buckets, listed as far as they have been needed. No page is asked for twice, so a later
/// look takes a new object of this class. Thread-safe.
class BucketFolders {
 public:
  struct Finding {
    /// Whether the listings so far tell.
    bool is_known = false;
    /// Unset if nothing is there.
    std::optional<ListedEntry> entry;
  };
  /// Makes no request.
  Finding find(const Url& url);

  /// Tells that so many objects in `folder` are about to be looked up. It lists as much of the folder as may
  /// cost less than asking for each, and leaves faults to those who then do.
  void expect_look_ups(const Url& folder, std::uint64_t count);
  /// The same for one object. After many in one folder, it lists the first page.
  void note_look_up(const Url& object);

  /// One request at most. False also where listing is denied.
  bool is_folder(const Url& url);

  // These throw ListingDenied where the folder may not be listed.

  /// Lists up to so many more pages, and returns whether the listing is complete.
  bool list_further(const Url& url, std::uint64_t pages);
  FileStamp stamp(const Url& folder);
  /// As FileStore::visit. One that ends early has asked for at most twice the pages that it needed.
  std::error_code visit(const Url& folder, const std::function<bool(FolderEntry)>& take);

 private:
  struct Folder {
    /// Held while a page is fetched. It guards the members up to `failure`, and mutex_ the others.
    std::mutex fetching;
    std::uint64_t requests = 0;
    std::string cursor;
    std::set<std::uint64_t> earlier_cursors;
    std::exception_ptr failure;

    Listing entries;
    bool exists = false;
    bool is_complete = false;
    std::uint64_t expected = 0;
    std::set<std::string> looked_up;
  };

  /// Goes on until the folder is complete, or has had so many requests in all.
  Folder& fetch(const Url& url, std::uint64_t requests);
  void try_to_fetch(const Url& url, std::uint64_t requests);
  void fetch_page(const Url& url, Folder& folder);

  std::mutex mutex_;
  std::unordered_map<std::string, Folder> folders_;
};

}  // namespace shardwave
