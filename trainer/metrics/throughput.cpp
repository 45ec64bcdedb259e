#include "shardwave/trainer/metrics/throughput.h"

#include <algorithm>
#include <fstream>
#include <sstream>

namespace shardwave {
namespace {

void add_memory(Metrics& metrics) {
  std::ifstream status("/proc/self/status");
  for (std::string line; std::getline(status, line);) {
    std::string name;
    double kibibytes = 0;
    std::istringstream(line) >> name >> kibibytes;
    if (name == "VmRSS:") metrics["memory/resident_bytes"] = kibibytes * 1024;
    if (name == "VmHWM:") metrics["memory/peak_bytes"] = kibibytes * 1024;
  }
}

}  // namespace

Metrics metrics_of(const StepEffort& effort) {
  return {{"time/step_s", effort.step_s},
          {"time/data_wait_s", effort.data_wait_s},
          {"time/rank_wait_s", effort.rank_wait_s},
          {"time/clips_per_s", effort.clips},
          {"time/tokens_per_s", effort.tokens}};
}

void finish_throughput(Metrics& means) {
  const double step_s = means.at("time/step_s");
  means.at("time/clips_per_s") /= step_s;
  means.at("time/tokens_per_s") /= step_s;
  const double data = means["time/data_share"] = means.at("time/data_wait_s") / step_s;
  const double waiting = means["time/wait_share"] = means.at("time/rank_wait_s") / step_s;
  means["time/model_share"] = std::max(0.0, 1 - data - waiting);
  add_memory(means);
}

}  // namespace shardwave
