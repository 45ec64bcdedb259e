#include "shardwave/sharder/launchers/share.h"

#include <fmt/core.h>

#include "shardwave/dataio/core/error.h"

namespace shardwave {

void Share::check(const char* workers) const {
  if (index >= 0 && index < count) return;
  throw UsageError({}, fmt::format("there is no number {} among {} {}", index, count, workers),
                   "they count from 0");
}

}  // namespace shardwave
