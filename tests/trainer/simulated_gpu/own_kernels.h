#pragma once

#include "shardwave/trainer/device/kernels/draws.h"
#include "shardwave/trainer/device/kernels/schedule_free.h"
#include "shardwave/trainer/device/kernels/snake.h"

namespace shardwave::simulated {

/// Calls `visit<Kernel>()` for each of the trainer's kernels. The simulated GPU refuses to launch any other.
template <class Visit>
void for_each_kernel(const Visit& visit) {
  visit.template operator()<kernels::Draw>();
  visit.template operator()<kernels::Dropout>();
  visit.template operator()<kernels::SnakeForward>();
  visit.template operator()<kernels::SnakeBackward>();
  visit.template operator()<kernels::ScheduleFreeUpdate>();
}

}  // namespace shardwave::simulated
