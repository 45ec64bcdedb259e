#include "shardwave/dataio/core/threads.h"

#include <tbb/info.h>

namespace shardwave {

int available_cpus() { return tbb::info::default_concurrency(); }

}  // namespace shardwave
