#pragma once

#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "shardwave/dataio/column.h"
#include "shardwave/dataio/metas/metas.h"

namespace shardwave {

/// A column that is opened, and so indexed, only when somebody wants it.
struct LazyColumn {
  std::string name;
  std::function<std::unique_ptr<Column>()> open;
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
};

}  // namespace shardwave
