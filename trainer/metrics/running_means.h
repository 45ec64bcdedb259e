#pragma once

#include <functional>
#include <map>
#include <span>
#include <string>

#include "shardwave/dataio/core/json_fwd.h"

namespace shardwave {

using Metrics = std::map<std::string, double>;

/// JSON holds null for a value that was not finite, which comes back as NaN.
Metrics metrics_from_json(const Json& json);

/// Weighted means by name. Checkpoints hold those towards the next line of the log, because one may fall
/// between two lines.
class RunningMeans {
 public:
  RunningMeans() = default;
  explicit RunningMeans(const Json& state);

  /// Each with a count of 1.
  void add(const Metrics& metrics);
  void add(const std::string& name, double sum, double count);
  /// Adds up those of all ranks, which have the same names, with one collective.
  void sum_over_ranks(const std::function<void(std::span<double>)>& sum_all);
  /// The means so far, without those whose count is 0. The next add() starts anew.
  Metrics take();
  Json state() const;

 private:
  Metrics sums_;
  Metrics counts_;
};

}  // namespace shardwave
