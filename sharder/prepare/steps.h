#pragma once

#include <cstdint>
#include <filesystem>
#include <string>
#include <unordered_set>
#include <vector>

#include "shardwave/sharder/job/job.h"
#include "shardwave/sharder/prepare/source_split.h"

// The plan of `prepare`: what it asks of a dataset that is there, and then the steps in their order.
namespace shardwave {

/// What a published dataset remembers of its rows, for appending.
struct PackedRows {
  std::unordered_set<std::uint64_t> keys;
  std::unordered_set<std::uint64_t> contents;
  std::unordered_set<std::uint64_t> media;
};

PackedRows read_packed_rows(const std::filesystem::path& out, const Json& published);

/// Folders once opened without their labels. A dataset in `out` that was made from one then goes on without
/// them, with a warning, since its rows could else be neither known again nor joined by rows like them.
std::vector<SourceSplit> as_labelled_as(const std::filesystem::path& out, std::vector<SourceSplit> splits);

/// Whether a source in that very state has gone into it.
bool was_made_from(const std::filesystem::path& out, const Json& published, const std::string& version);

/// Throws UsageError unless the splits have the columns of the published ones.
void check_can_append(const Json& published, const std::vector<SourceSplit>& splits,
                      const std::filesystem::path& out);

/// Gives enough parts for tasks to share and for a kill to cost little, and few enough for the list of shards
/// that every rank reads at its start.
double usual_part_bytes(double total_bytes);

/// Decides which rows are packed, in which order and in which parts. Rows that are `packed` already are left
/// out, and one that is packed with other metas is refused. The notes hold the list "rejected" and the count
/// "filtered".
Division divide_rows(const std::vector<SourceSplit>& splits, const PackedRows& packed);

/// Writes the shards of these parts. Rows whose content is in `packed` are left out. The record of each part
/// holds "splits", "rejected", "clipped_samples", and of its source rows the "keys" and, if duplicates are
/// removed, the "contents".
void pack_parts(const Job& job, const std::vector<std::uint64_t>& parts,
                const std::vector<SourceSplit>& splits, const std::unordered_set<std::uint64_t>& packed);

/// A line of the list of rejected rows.
Json rejection(const SourceSplit& split, std::uint64_t row, const char* reason, const std::string& detail);

/// The line for a row that cannot be read, if such rows are skipped. Otherwise it throws the fault.
Json reject_bad_row(const SourceSplit& split, std::uint64_t row, const DataError& fault);

/// The names of the files that merge() may write.
std::vector<std::string> merge_outputs(const Job& job, const std::vector<SourceSplit>& splits);

/// Writes the files that go with the finished parts, and returns the description of them and all earlier
/// ones.
Json merge(const Job& job, const std::vector<SourceSplit>& splits, const Json& recipe);

/// All that flatten() may write for one split.
std::vector<std::string> flat_names(const std::string& split, const std::vector<std::string>& columns);

/// Copies the shards in the job's work folder, which `packed` describes, into one file for each column and
/// split. Returns the "splits" of the description of those.
Json flatten(const Job& job, const Json& packed, const PrepareOptions& options);

/// The options that are set and on which the rows of the result depend.
Json recipe_of(PrepareOptions options);

}  // namespace shardwave
