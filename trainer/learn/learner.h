#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "shardwave/loaders/batch.h"
#include "shardwave/trainer/config/train_config.h"
#include "shardwave/trainer/parallel/team.h"
#include "shardwave/trainer/run/checkpoints.h"
#include "shardwave/trainer/run/running_means.h"

namespace shardwave {

/// A recipe with its optimisers and its EMA: all of training that needs tensors, behind an interface that
/// does not.
class Learner {
 public:
  /// The weights hold nothing until initialize() or load() is called, or tensors() are filled. `config` and
  /// `team` outlive this object.
  Learner(const TrainConfig& config, const CropFormat& crops, const Team& team);
  Learner(const Learner&) = delete;
  Learner& operator=(const Learner&) = delete;
  ~Learner();

  /// For a new run, from `train.init_from` too.
  void initialize(const Dataset& training_set, const Observer& observer);
  void load(const Checkpoint& checkpoint);
  /// Views of all that a checkpoint holds in tensors, and the rest.
  TensorGroups tensors() const;
  Json state() const;
  /// `state` is null for a checkpoint from before there was one, in whose `step` steps none was skipped.
  void restore(const Json& state, std::int64_t step);

  /// Runs each phase once, and returns means over the global batch, which are the same on all ranks. Throws
  /// DataError, on all ranks, before a gradient that is not finite is applied, unless it may be skipped.
  Metrics train(const Batch& batch, const Observer& observer);

  double frames_per_token() const;
  /// The updates in the EMA, and views of its averages.
  std::int64_t ema_count() const;
  std::vector<NamedArrays> ema_averages() const;

  /// Lends the recipe with the weights that are worth scoring, and then puts back those of training, bit for
  /// bit.
  void with_weights(bool of_ema, const std::function<void(const Recipe&)>& work) const;

 private:
  struct State;
  std::unique_ptr<State> state_;
};

struct NetworkSize {
  std::string name;
  std::int64_t parameters = 0;
  /// With its optimiser and EMA.
  std::uint64_t checkpoint_bytes = 0;
};

/// One for each phase. It touches no memory for the weights.
std::vector<NetworkSize> network_sizes(const TrainConfig& config, const CropFormat& crops);

}  // namespace shardwave
