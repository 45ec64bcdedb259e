#include "shardwave/sharder/launchers/share.h"

#include <fmt/core.h>

#include "shardwave/dataio/core/error.h"

namespace shardwave {

void Share::check(const char* workers) const {
  if (index >= 0 && index < count) return;
  throw UsageError({}, fmt::format("there is no number {} among {} {}", index, count, workers),
                   "they count from 0");
}

std::optional<Share> given_share(std::optional<int> index, const char* index_id, std::optional<int> count,
                                 const char* count_id) {
  if (count && (index || count == 1)) return Share{index.value_or(0), *count};
  if (!count && !index) return std::nullopt;
  throw UsageError({}, fmt::format("only one of {} and {} is given", option(count_id), option(index_id)),
                   "give both, or neither to take the launcher's");
}

}  // namespace shardwave
