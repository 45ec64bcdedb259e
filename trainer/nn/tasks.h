#pragma once

#include <cstdint>
#include <functional>

namespace shardwave {

/// Calls `run` with each number below `count`, in any order, on LibTorch's threads. at::parallel_for would be
/// serial here: it is compiled into its caller, which would need the very OpenMP that LibTorch was built
/// with.
void run_tasks(std::int64_t count, const std::function<void(std::int64_t)>& run);

}  // namespace shardwave
