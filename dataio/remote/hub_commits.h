#pragma once

#include <filesystem>
#include <string>

#include "shardwave/dataio/remote/hub_url.h"
#include "shardwave/dataio/remote/listing.h"

namespace shardwave {

/// The commits of one dataset on the hub, with notes on the disk that spare requests and hold a job's ranks
/// and restarts at one of them. Where no note can be written, each process asks for itself.
class HubCommits {
 public:
  /// `notes` is a folder for all datasets, or empty for none.
  HubCommits(const Url& url, const std::filesystem::path& notes);

  /// Where the URL's revision is now. One request, unless it is a commit whose files have been noted.
  std::string newest() const;

  /// The commit at which the revision is held. Empty if it is not.
  std::string pinned() const;
  /// Does nothing if it is held already, so of ranks that start together the first decides.
  void pin(const std::string& commit) const;
  void unpin() const;

  /// All files of a commit, which never change. Of several processes, one asks while the others wait.
  ListedTree files_at(const std::string& commit) const;

 private:
  std::string fetch_files(const std::string& commit) const;
  std::filesystem::path pin_path() const;

  HubUrl parts_;
  /// Of the dataset, for messages.
  Url url_;
  std::filesystem::path notes_;
};

}  // namespace shardwave
