#include "shardwave/sharder/launchers/lone_share.h"

#include <fmt/core.h>

#include "shardwave/dataio/core/error.h"
#include "shardwave/sharder/launchers/launch.h"

namespace shardwave {

void refuse_lone_share(const Dataset& dataset) {
  const NodeShare share = dataset.share().value_or(NodeShare{});
  if (share.nodes == 1 || is_alone_on_purpose()) return;
  throw UsageError(
      {.file = dataset.source()},
      fmt::format("is the share of node {} of {}, and one process would take it for all of the data",
                  share.node_rank, share.nodes),
      fmt::format("start ranks on all those nodes, or stage it with {}; to read only this share, give the "
                  "loader rank=0 and world_size=1, or export WORLD_SIZE=1",
                  option("nodes", "1")));
}

}  // namespace shardwave
