#include "shardwave/trainer/run/running_means.h"

#include <limits>
#include <utility>

#include "shardwave/dataio/core/json.h"

namespace shardwave {

Metrics metrics_from_json(const Json& json) {
  Metrics metrics;
  for (const auto& item : json.items()) {
    metrics[item.key()] =
        item.value().is_null() ? std::numeric_limits<double>::quiet_NaN() : item.value().get<double>();
  }
  return metrics;
}

RunningMeans::RunningMeans(const Json& state)
    : sums_(metrics_from_json(state.at("sums"))), count_(state.at("count").get<double>()) {}

void RunningMeans::add(const Metrics& metrics) {
  for (const auto& [name, value] : metrics) sums_[name] += value;
  ++count_;
}

Metrics RunningMeans::take() {
  for (auto& [name, sum] : sums_) sum /= count_;
  count_ = 0;
  return std::exchange(sums_, {});
}

Json RunningMeans::state() const { return {{"count", count_}, {"sums", sums_}}; }

}  // namespace shardwave
