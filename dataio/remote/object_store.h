#pragma once

#include "shardwave/dataio/io/storage.h"

// A server is asked for an object's version once for each opening of a source, and all reads then demand that
// version.
namespace shardwave {

/// Has the objects at https and http URLs, which cannot be listed.
const FileStore& web_store();

/// Has those at s3 URLs. Keys that begin alike up to a slash make a folder.
const FileStore& bucket_store();

/// Marks the opening of a source: objects, and the settings of their servers, are looked up afresh from now.
void look_at_objects_anew();

}  // namespace shardwave
