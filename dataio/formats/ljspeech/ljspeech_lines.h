#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "shardwave/dataio/core/error.h"
#include "shardwave/dataio/core/json_fwd.h"
#include "shardwave/dataio/io/byte_source.h"

// Lines of "id|text|normalized text", with no header and no quoting.
namespace shardwave {

/// The id in the file's first line. Empty if that is no such line, or is a header.
std::optional<std::string> first_ljspeech_id(const ByteSourcePtr& file);

/// The fields id, text and normalized_text. Throws DataError, at `place`, for a line of other cells.
Json ljspeech_fields(std::string_view line, const Place& place);

}  // namespace shardwave
