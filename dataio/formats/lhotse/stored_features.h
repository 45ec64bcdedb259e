#pragma once

#include <memory>
#include <string>

#include "shardwave/dataio/options/open_options.h"
#include "shardwave/dataio/table/table.h"

namespace shardwave {

/// Of mixed cuts, only the first is asked.
bool has_stored_features(const Metas& cuts);

/// The column "features": float32 (frames, bins), as Lhotse's load_features() gives them.
LazyColumn stored_features_column(const std::string& manifest, const std::shared_ptr<const Metas>& cuts,
                                  const OpenOptions& options);

}  // namespace shardwave
