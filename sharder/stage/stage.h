#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "shardwave/dataio/io/file_system.h"
#include "shardwave/dataio/options/open_options.h"
#include "shardwave/dataio/options/option.h"
#include "shardwave/sharder/launchers/share.h"

namespace shardwave {

struct StageOptions {
  /// How to open the source. Its `split` is not used: "train" is divided, and the others are copied whole.
  OpenOptions source;
  /// Empty: all.
  std::vector<std::string> columns;
  /// Unset: from the launcher's environment.
  std::optional<Share> node;
  /// Deals the rows to the nodes at random, and not in runs.
  std::optional<std::uint64_t> shuffle_seed;
  /// Takes over a folder that seems to be another node's.
  bool replace = false;
  /// How long to wait for the process that is copying.
  double timeout_seconds = 6 * 3600;
};

/// Without `source` and `node`.
OptionTable options_of(StageOptions& options);

/// StageOptions::node as users give it.
struct NodeOptions {
  std::optional<int> nodes;
  std::optional<int> node_rank;

  std::optional<Share> share() const { return given_share(node_rank, "node_rank", nodes, "nodes"); }
};
OptionTable options_of(NodeOptions& options);

struct StagedSplit {
  std::string name;
  std::uint64_t rows = 0;
  std::uint64_t whole_rows = 0;
  /// Unset if the rows were dealt at random.
  std::optional<std::uint64_t> first_row;
};

struct StageResult {
  Share node;
  std::vector<StagedSplit> splits;
  /// The folder already held this very share.
  bool was_reused = false;
};

/// Copies one node's share of a source into `folder`. Of processes that call it at once, one copies and the
/// others share its outcome. After a kill or a fault, call it again.
StageResult stage(const std::string& source, const std::filesystem::path& folder, const StageOptions& options,
                  FileSystem& fs = real_file_system());

}  // namespace shardwave
