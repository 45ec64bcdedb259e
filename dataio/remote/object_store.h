#pragma once

#include <cstdint>
#include <string>

#include "shardwave/dataio/io/storage.h"

// A server is asked for an object's version once for each opening of a source, and all reads then demand that
// version.
namespace shardwave {

/// Has the objects at https and http URLs, which cannot be listed.
const FileStore& web_store();

/// Has those at s3 URLs. Keys that begin alike up to a slash make a folder.
const FileStore& bucket_store();

/// The stamp of a folder in `bucket_store()` takes a request for each page of its listing. This makes up to
/// `pages` of them, and returns whether more are needed. Faults are left to whoever then asks for the stamp.
bool lists_on_after(const std::string& url, std::uint64_t pages);

/// Marks the opening of a source: objects, and the settings of their servers, are looked up afresh from now.
void look_at_objects_anew();

}  // namespace shardwave
