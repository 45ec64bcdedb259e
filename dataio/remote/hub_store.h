#pragma once

#include <filesystem>
#include <string>

#include "shardwave/dataio/io/storage.h"

namespace shardwave {

/// Has the files at hf URLs. An opening reads all of a dataset's files at one commit.
const FileStore& hub_store();

/// Gives the folder for HubCommits.
using HubNotesFolder = std::filesystem::path (*)();

/// Marks the opening of a source: revisions are looked up afresh from now. An opening that `pins` holds the
/// revisions that it meets for all later ones.
void look_at_hub_anew(HubNotesFolder notes, bool pins);

struct HubRevision {
  /// The URL at the commit that is read.
  std::string read;
  /// The same at the commit that its branch or tag has now.
  std::string newest;
};
/// As of the latest opening that looked at the dataset. Throws UsageError for a URL that names none.
HubRevision hub_revision_of(const std::string& url, bool may_be_earlier);

}  // namespace shardwave
