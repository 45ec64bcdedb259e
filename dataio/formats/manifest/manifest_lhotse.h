#pragma once

#include <memory>
#include <optional>
#include <string>

#include "shardwave/dataio/options/open_options.h"
#include "shardwave/dataio/table/table.h"

namespace shardwave {

/// The column "text" of Lhotse cuts.
LazyColumn supervisions_text(const std::shared_ptr<const Metas>& metas);

/// The table of Lhotse cuts or recordings. Empty if the metas are neither.
std::optional<Table> lhotse_table(const std::string& manifest, const std::shared_ptr<const Metas>& metas,
                                  const OpenOptions& options);

}  // namespace shardwave
