#pragma once

#include <cstdint>
#include <functional>

namespace shardwave {

/// How often this thread has slept. Kernels that do not count give 0.
long own_sleeps();

/// The most reads that a process has under way. Each takes a few descriptors and a thread's stack, so it
/// follows the limits on those.
int most_reads_under_way();

/// Calls `work` for each number in [0, count), in no order. It begins on the caller's thread and adds others
/// as the work goes on: one for each CPU, and many more where the calls wait, as on a network file system.
/// After a fault no further call begins, and the fault with the lowest number is thrown.
void for_each_waiting(std::uint64_t count, const std::function<void(std::uint64_t)>& work);

}  // namespace shardwave
