#include "shardwave/cli/terminal/local_ranks.h"

#include <fmt/core.h>

#include "shardwave/dataio/core/error.h"
#include "shardwave/sharder/launchers/launcher.h"

namespace shardwave::cli {

void LocalRanks::declare(Arguments& arguments) {
  arguments.value("--nproc", "N", "Start this many ranks on this machine (default: 1)", count, {1, 256});
}

bool LocalRanks::must_launch(const Ranks& ranks) const {
  if (count == 1 || launcher_store_path()) return false;
  if (ranks.world_size > 1) {
    throw UsageError(
        {}, fmt::format("--nproc was given to one of {} ranks that a launcher has started", ranks.world_size),
        "leave out --nproc, or the launcher");
  }
  return true;
}

}  // namespace shardwave::cli
