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
  /// The split as a dataset.json in `folder` would describe it. Null if none could.
  std::shared_ptr<const Json> description;
  std::filesystem::path folder;
  /// The source is a file with just these rows, so a copy of some of them, and of the files they name, opens.
  bool divides_by_rows = false;
};

/// What commands need to know of a split, in place of its format's name.
struct TableTraits {
  /// `prepare` wrote the metas and all columns, so a fault in them is damage, and packing them again loses
  /// nothing.
  bool is_packed = false;
  /// The rows are files that were found, and the metas have only their paths.
  bool is_listing = false;
  /// The group field only stands for the row's audio file, whose resolved path tells recordings apart.
  bool groups_by_file = false;
  /// The split "all" joins splits that the source always has. Elsewhere it is the source undivided.
  bool joins_splits = false;
  /// No field or option declares the column: "audio" was found by ids, or "text" under a recipe's name.
  bool infers_audio = false;
  bool infers_text = false;
};

/// What a format makes of one split. Dataset is its public face.
struct Table {
  /// To show. Nothing depends on it.
  std::string format;
  std::shared_ptr<const Metas> metas;
  std::vector<LazyColumn> columns;
  /// Further ones that are not listed, and so are used only where they are named.
  std::vector<LazyColumn> on_request;
  /// The field of the metas that rows from one recording share. Empty if there is none.
  std::string group_field;
  /// For whoever asks for the column "audio" where there is none. May be empty.
  std::string audio_remedy;
  /// The option() with which the source has the rows that 0.1.0 gave it. Empty if it has them as it is.
  std::string old_rows_option;
  std::optional<NodeShare> share;
  FileLayout layout;
  TableTraits traits;
  /// Keeps `stage` from replacing the files while they are open.
  std::shared_ptr<const void> lease;
};

}  // namespace shardwave
