#pragma once

#include <optional>

#include "shardwave/dataio/audio/convert.h"
#include "shardwave/loaders/rows/loader_settings.h"

// What batches take from the audio's own form, with as few of its files scanned as will do.
namespace shardwave {

/// What the options leave unset comes from each source's first audio column. Throws UsageError if its rows
/// are known to differ in that.
AudioTarget audio_target_of(const LoaderSettings& settings);
/// Throws the same for a row of that column which shows it only now.
void check_against_target(const OpenSource& source, const AudioFormat& row, const AudioTarget& target,
                          const LoaderOptions& options);

/// The length that batches have room for in an audio column, unless they must allow for rows that differ.
std::optional<double> common_seconds(const OpenSource& source, const UsedColumn& column,
                                     const LoaderSettings& settings);

}  // namespace shardwave
