#pragma once

#include <memory>
#include <string>

#include "shardwave/dataio/options/open_options.h"
#include "shardwave/dataio/table/column.h"

namespace shardwave {

/// Whether the rows are (channels, frames) at a whole number of frames per second.
bool can_be_audio(const ArraySummary& arrays);

/// Such arrays as audio, with their values unscaled. `file` is for messages.
/// With `options`, the totals over the rows are kept in an index of `file`.
std::unique_ptr<AudioColumn> as_audio(std::shared_ptr<const ArrayColumn> arrays, std::uint64_t rows,
                                      std::string file, const OpenOptions* options = nullptr,
                                      Speakers speakers = 0);

}  // namespace shardwave
