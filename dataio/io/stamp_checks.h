#pragma once

#include <string>

#include "shardwave/dataio/io/file.h"

namespace shardwave {

// The IoErrors for a file that is indexed and then read in place.

/// settled_stamp_of() a file that must be there.
FileStamp existing_stamp(const std::string& path);

/// For the end of an index's build, which started from `stamp`.
void check_unchanged_while_indexing(const std::string& path, const FileStamp& stamp);

[[noreturn]] void throw_changed_after_indexing(const std::string& path);

}  // namespace shardwave
