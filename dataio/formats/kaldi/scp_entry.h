#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "shardwave/dataio/core/error.h"

namespace shardwave {

struct ScpEntry {
  std::string path;
  /// The only one to take, counted from 0.
  std::optional<int> channel;
};

/// What follows the id in a line of wav.scp: a path, or a command that only decodes a file. Throws DataError,
/// at `place`, for any other. Nothing is run.
ScpEntry read_scp_entry(std::string_view text, const Place& place);

}  // namespace shardwave
