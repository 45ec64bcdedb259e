#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <vector>

#include "shardwave/dataio/columns/audio_files.h"
#include "shardwave/dataio/table/table.h"

// Files that go with a row's recording, such as stems or codes, are cut as the column "audio" is.
namespace shardwave {

/// Opens the column "audio". It gives null if that is not made of spans of files.
using OpenMixture = std::function<std::shared_ptr<const ExcerptColumn>()>;

/// Makes "audio" among `columns` open only once, for itself and for its stems. Unset if there is none.
OpenMixture share_mixture(std::vector<LazyColumn>& columns);

/// Whether a file of so many seconds holds just the row, and not the recording that the row is a part of.
bool is_cut_already(const FileExcerpt& mixture, double seconds);

/// Positive if most files run along the recordings of `mixture`, negative if most have a time of their own,
/// as a sample of a voice or a room's response has, and 0 if none shows it. `seconds_of` may throw DataError.
std::int64_t votes_for_stems(const ExcerptColumn& mixture,
                             const std::function<double(std::uint64_t row)>& seconds_of);

RowSpans spans_of_stems(const std::shared_ptr<const ExcerptColumn>& mixture);

}  // namespace shardwave
