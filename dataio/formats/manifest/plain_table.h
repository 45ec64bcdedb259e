#pragma once

#include <memory>
#include <string>

#include "shardwave/dataio/metas/noted_values.h"
#include "shardwave/dataio/metas/open_metas.h"
#include "shardwave/dataio/table/table.h"

namespace shardwave {

/// All rows of a manifest, and what the pass over them noted.
struct ManifestRows {
  ManifestRows(const std::string& manifest, const OpenOptions& options);

  std::shared_ptr<NotedValues> notes;
  std::shared_ptr<const MetasFile> all;
  std::shared_ptr<const Metas> usable;
};

/// The audio and text of a manifest that is not Lhotse's. `metas` are `rows`, or one split of them.
Table plain_table(const std::string& manifest, const ManifestRows& rows,
                  const std::shared_ptr<const Metas>& metas, const OpenOptions& given);

}  // namespace shardwave
