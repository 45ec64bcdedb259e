#pragma once

#include "shardwave/dataio/columns/time_span.h"

// Manifests of clips often keep the times at which each was cut from a longer recording.
namespace shardwave {

/// Whether the file is as long as the span.
bool is_as_long_as(const TimeSpan& span, const AudioFormat& file);

/// For RowSpans::revised: `of` without the times of files that are cut already. Null if there are none such.
/// With `trusts_files`, starts without an end that mostly lie outside their files are dropped too.
SpanOf without_times_of_origin(const FileTable& files, const SpanOf& of, bool trusts_files);

/// Pairs of neighbouring rows, evenly spread, by which a column is judged. All rows of a small one.
std::vector<std::uint64_t> rows_to_judge_by(std::uint64_t rows);

}  // namespace shardwave
