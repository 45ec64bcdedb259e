#pragma once

#include "shardwave/dataio/core/json_fwd.h"
#include "shardwave/dataio/io/byte_source.h"

namespace shardwave {

/// The fields in a JSON or YAML file for one row. What is no object becomes the field "json". Throws
/// DataError if it is malformed.
Json read_side_document(const ByteSourcePtr& file);

/// `fields`, with "original_" before the names that every row of a folder has anyway.
Json as_labels(Json fields);

}  // namespace shardwave
