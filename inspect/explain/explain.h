#pragma once

#include <cstdint>
#include <filesystem>
#include <map>
#include <vector>

#include "shardwave/loaders/options/loader_options.h"

namespace shardwave {

/// All that decides a job's batches.
struct JobDescription {
  std::vector<LoaderSource> sources;
  /// As loader_options_from() takes them. A world size without a rank means all ranks.
  Json options = Json::object();
  /// A loader's state, for its settings, weights and deliberate changes. May be null.
  Json state;
  /// The data has changed since the state was saved, as when a file was mended.
  bool new_data = false;
  /// May be empty.
  std::filesystem::path bad_row_log;
  Observer observer;
  /// Those of a C++ program, in place of those of the options or the state.
  TransformList transforms;
};

struct StepRange {
  std::int64_t first = 0;
  std::int64_t end = 0;
};

/// The rows and crops of those steps, with the substitutions that the log has for them, and the cache that
/// each of so many nodes needs. It reads no audio. docs/inspecting.md describes the result.
Json explain(const JobDescription& job, StepRange steps, int nodes);

/// Makes those batches again, each as a new folder `step-N` in `folder`, and returns the folders. It warns
/// where the job's log has other substitutions than are made now.
std::vector<std::filesystem::path> write_batches(const JobDescription& job, StepRange steps,
                                                 const std::filesystem::path& folder);

/// The log's lines for each step, by slot and row, since a step that was made again is logged again.
using Substitutions = std::map<std::int64_t, std::map<std::pair<std::int64_t, std::uint64_t>, Json>>;
Substitutions substitutions_in(const JobDescription& job, StepRange steps);

/// The options of the job's loader. Bad rows are substituted, since they do not move the others.
LoaderOptions loader_options_of(const JobDescription& job);
/// Its sources, with the weights that its state has.
std::vector<LoaderSource> weighted_sources_of(const JobDescription& job);

}  // namespace shardwave
