#pragma once

#include "shardwave/trainer/metrics/running_means.h"

namespace shardwave {

/// What one step took on this rank, and what all ranks got through in it.
struct StepEffort {
  double step_s = 0;
  double data_wait_s = 0;
  double rank_wait_s = 0;
  double clips = 0;
  double tokens = 0;
};

/// To be averaged with the other metrics of the step.
Metrics metrics_of(const StepEffort& effort);

/// Turns the means of those into rates and shares of time, and adds this process's memory.
void finish_throughput(Metrics& means);

}  // namespace shardwave
