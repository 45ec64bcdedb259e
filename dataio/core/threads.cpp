#include "shardwave/dataio/core/threads.h"

#include <tbb/info.h>

#include <algorithm>

#include "shardwave/dataio/core/cpu_quota.h"

namespace shardwave {

int available_cpus() {
  const int allowed = tbb::info::default_concurrency();
  return std::min(allowed, cpu_quota().value_or(allowed));
}

}  // namespace shardwave
