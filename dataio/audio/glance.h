#pragma once

#include "shardwave/dataio/io/byte_source.h"

namespace shardwave {

/// Whether a file is meant as audio, though scan_audio may yet find it damaged. For the common formats it
/// reads only headers. Throws DataError for a file that may hold audio, but in which none can be found.
bool looks_like_audio(const ByteSourcePtr& source);

}  // namespace shardwave
