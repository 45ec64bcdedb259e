#include "shardwave/trainer/metrics/running_means.h"

#include <limits>
#include <vector>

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

RunningMeans::RunningMeans(const Json& state) : sums_(metrics_from_json(state.at("sums"))) {
  // Older checkpoints have one count for all.
  for (const auto& [name, sum] : sums_)
    counts_[name] = state.contains("counts") ? state["counts"].at(name) : state.at("count");
}

void RunningMeans::add(const Metrics& metrics) {
  for (const auto& [name, value] : metrics) add(name, value, 1);
}

void RunningMeans::add(const std::string& name, double sum, double count) {
  sums_[name] += sum;
  counts_[name] += count;
}

void RunningMeans::sum_over_ranks(const std::function<void(std::span<double>)>& sum_all) {
  std::vector<double> values;
  for (const auto& [name, sum] : sums_) values.insert(values.end(), {sum, counts_[name]});
  sum_all(values);
  auto value = values.begin();
  for (auto& [name, sum] : sums_) {
    sum = *value++;
    counts_[name] = *value++;
  }
}

Metrics RunningMeans::take() {
  Metrics means;
  for (const auto& [name, count] : counts_) {
    if (count > 0) means[name] = sums_[name] / count;
  }
  *this = {};
  return means;
}

Json RunningMeans::state() const { return {{"counts", counts_}, {"sums", sums_}}; }

}  // namespace shardwave
