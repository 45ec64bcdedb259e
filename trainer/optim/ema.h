#pragma once

#include <cstdint>
#include <filesystem>
#include <vector>

#include "shardwave/trainer/nn/parameters.h"
#include "shardwave/trainer/optim/ema_config.h"
#include "shardwave/trainer/run/checkpoints.h"

namespace shardwave {

/// The running averages of one network. With `ema.kind=none` there are none, and nothing happens.
class Ema {
 public:
  Ema(const Parameters& parameters, EmaConfig config);  // `parameters` outlive this object.

  /// Sets the averages to the parameters.
  void restart();
  /// After each applied update, of which the run has now had `updates`.
  void update(std::int64_t updates);

  /// The updates that have been averaged.
  std::int64_t count() const { return count_; }
  void set_count(std::int64_t count) { count_ = count; }
  /// Views. Each group is a whole model, with its frozen tensors.
  TensorGroups groups() const;
  /// In the order of the parameters.
  const std::vector<at::Tensor>& main_average() const { return averages_.at(config_.main_average()); }

 private:
  const Parameters& parameters_;
  EmaConfig config_;
  std::vector<std::vector<at::Tensor>> averages_;
  std::int64_t count_ = 0;
};

struct StoredAverage {
  std::filesystem::path file;
  EmaProfile profile;
};

/// Fills `parameters` with the combination of `stored` that comes closest to `target`.
void synthesize_ema(const std::vector<StoredAverage>& stored, const EmaProfile& target,
                    const Parameters& parameters);

}  // namespace shardwave
