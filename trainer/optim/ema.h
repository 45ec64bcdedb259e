#pragma once

#include <cstdint>
#include <filesystem>
#include <map>
#include <string>
#include <vector>

#include "shardwave/trainer/config/ema_config.h"
#include "shardwave/trainer/optim/share.h"

namespace shardwave {

/// The running averages of this rank's share of one network. With `ema.kind=none` there are none, and nothing
/// happens.
class Ema {
 public:
  Ema(const Shares& parameters, EmaConfig config);

  /// Sets the averages to the parameters.
  void restart();
  /// After each applied update, of which the run has now had `updates`.
  void update(std::int64_t updates);

  /// The updates that have been averaged.
  std::int64_t count() const { return count_; }
  void set_count(std::int64_t count) { count_ = count; }
  /// Views, by the names of EmaConfig::groups().
  std::map<std::string, Shares> groups() const;
  /// In the order of the parameters.
  const Shares& main_average() const { return averages_.at(config_.main_average()); }

 private:
  std::vector<at::Tensor> parameters_;
  EmaConfig config_;
  std::vector<Shares> averages_;
  std::int64_t count_ = 0;
};

struct StoredAverage {
  /// One, or the parts of a sharded checkpoint.
  std::vector<std::filesystem::path> files;
  EmaProfile profile;
};

/// Fills `parameters` with the combination of `stored` that comes closest to `target`.
void synthesize_ema(const std::vector<StoredAverage>& stored, const EmaProfile& target,
                    const Parameters& parameters);

}  // namespace shardwave
