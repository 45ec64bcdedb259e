#pragma once

#include <map>
#include <string>

#include "shardwave/dataio/core/json_fwd.h"

namespace shardwave {

using Metrics = std::map<std::string, double>;

/// JSON holds null for a value that was not finite, which comes back as NaN.
Metrics metrics_from_json(const Json& json);

/// Averages metrics over the steps since the last line of the log. Checkpoints hold it, because one may fall
/// between two lines.
class RunningMeans {
 public:
  RunningMeans() = default;
  explicit RunningMeans(const Json& state);

  void add(const Metrics& metrics);
  /// The means so far. The next add() starts anew.
  Metrics take();
  Json state() const;

 private:
  Metrics sums_;
  double count_ = 0;
};

}  // namespace shardwave
