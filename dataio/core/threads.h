#pragma once

namespace shardwave {

/// The CPUs that this process may run on.
int available_cpus();

}  // namespace shardwave
