#pragma once

#include <cstdint>
#include <filesystem>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "shardwave/dataio/table/column.h"
#include "shardwave/dataio/table/metas.h"

namespace shardwave {

/// A column that is opened, and so indexed, only when somebody wants it.
struct LazyColumn {
  std::string name;
  std::function<std::shared_ptr<const Column>()> open;
};

/// Says that a split is one node's share of a larger one.
struct NodeShare {
  int node_rank = 0;
  int nodes = 1;
  /// Of the smallest share.
  std::uint64_t fewest_rows = 0;
  /// Of the whole and of the way it was divided, and so the same on all nodes.
  std::uint64_t identity = 0;
};

/// How a split lies in files, for those who copy it in its own layout.
struct FileLayout {
  /// The split as a dataset.json in `folder` would describe it. Empty if none could.
  std::string description;
  std::filesystem::path folder;
  /// The source is a manifest, which names all other files.
  bool is_manifest = false;
};

/// What a kind of source makes of one split. Dataset is its public face.
struct Table {
  std::string format;
  std::shared_ptr<const Metas> metas;
  std::vector<LazyColumn> columns;
  /// The field of the metas that rows from one recording share. Empty if there is none.
  std::string group_field;
  /// For whoever asks for the column "audio" where there is none. May be empty.
  std::string audio_remedy;
  /// The option() with which the source has the rows that 0.1.0 gave it. Empty if it has them as it is.
  std::string old_rows_option;
  std::optional<NodeShare> share;
  FileLayout layout;
  /// Keeps `stage` from replacing the files while they are open.
  std::shared_ptr<const File> lease;
};

}  // namespace shardwave
