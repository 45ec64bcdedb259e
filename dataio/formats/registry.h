#pragma once

#include "shardwave/dataio/table/format.h"

namespace shardwave {

/// Those that CMakeLists.txt lists, in the order in which they are asked.
const std::vector<Format>& all_formats();

struct Recognised : Source {
  const Format* format = nullptr;

  bool takes(std::string_view option_id) const;
};

/// While it lives, the sources that this thread opens share what the first has learnt of remote stores, so
/// that a bucket is not listed again for each split.
class OneLookAtStores {
 public:
  OneLookAtStores();
  OneLookAtStores(const OneLookAtStores&) = delete;
  OneLookAtStores& operator=(const OneLookAtStores&) = delete;
  ~OneLookAtStores();
};

/// Tells the format of a source by its content. Throws DataError or IoError if it has none.
Recognised recognise_source(const std::string& source, const OpenOptions& options, OpenParent open_parent);

/// Whether it is a folder. A store that cannot list has one where there is a dataset.json.
bool is_folder_source(const std::string& source, const OpenOptions& options = {});

}  // namespace shardwave
