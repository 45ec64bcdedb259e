#pragma once

#include <optional>

#include "shardwave/dataio/options/source_spec.h"
#include "shardwave/dataio/table/format.h"

namespace shardwave {

/// A zip is a folder to its store, and so needs no format. Two sources stand for others, though. A folder
/// with zips and no data of its own is the pattern of those zips. Zips with the option `metas` are that
/// table, with its paths starting in them.
std::optional<SourceSpec> source_behind_zips(const Candidate& candidate, const OpenOptions& options);

/// Notes that the user's path is not the file that has the rows, so that nobody copies it as one.
void mark_as_behind_zips(Source& source);

}  // namespace shardwave
