#pragma once

#include <functional>
#include <string_view>

#include "shardwave/dataio/io/byte_source.h"

namespace shardwave {

/// `file` for a scan, to which each read may cost milliseconds. A small file is read at once. So is a larger
/// one, or else in long pieces, if `reads_all` is set and says of its first bytes that the scan wants them
/// all.
ByteSourcePtr with_few_reads(ByteSourcePtr file, const std::function<bool(std::string_view head)>& reads_all);

}  // namespace shardwave
