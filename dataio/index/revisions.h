#pragma once

#include <string>

#include "shardwave/dataio/core/progress.h"

// Datasets on the hub are held at one commit by pins in the index folder. These do nothing for other sources.
namespace shardwave {

/// Marks the opening of a source. One for a job `pins` the revisions that it meets.
void refresh_revisions(bool pins);

/// Tells, once in a process, that the source's branch or tag has left the commit that is read.
void warn_if_behind(const std::string& source, const Observer& observer);

/// Lets the next opening take the newest commit.
void unpin_revision(const std::string& source);

/// The source's URL at the commit at which it was last opened. Empty for a source elsewhere.
std::string url_at_commit(const std::string& source);

}  // namespace shardwave
