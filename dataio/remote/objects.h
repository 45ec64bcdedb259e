#pragma once

#include <optional>
#include <string>
#include <vector>

#include "shardwave/dataio/io/storage.h"

// What stamp_of, open_file and local_storage do with a URL. The store is asked for an object's version once
// for each opening of a source, and all reads then demand that version. Thread-safe.
namespace shardwave {

/// Marks the opening of a source: objects, and the settings of their stores, are looked up afresh from now.
void look_at_objects_anew();

/// Looks up many at once, ahead of stamp_of_object. Their faults are left to that.
void look_up_objects(const std::vector<std::string>& urls);

/// For a time it has a negative hash of the ETag. Empty if there is no such object.
std::optional<FileStamp> stamp_of_object(const std::string& url);

ByteSourcePtr open_object(const std::string& url);

/// A read of all of it is checked against its checksum.
ByteSourcePtr open_object_cell(const Cell& cell);

}  // namespace shardwave
