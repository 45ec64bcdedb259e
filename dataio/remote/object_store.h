#pragma once

#include "shardwave/dataio/io/storage.h"

namespace shardwave {

/// Has the objects at s3, https and http URLs. A server is asked for an object's version once for each
/// opening of a source, and all reads then demand that version. For a time, a stamp has a negative hash of
/// the ETag.
const FileStore& object_store();

/// Marks the opening of a source: objects, and the settings of their servers, are looked up afresh from now.
void look_at_objects_anew();

}  // namespace shardwave
