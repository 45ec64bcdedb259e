#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "shardwave/dataio/core/error.h"
#include "shardwave/loaders/batching/batch.h"
#include "shardwave/loaders/options/loader_options.h"
#include "shardwave/trainer/checkpoint/checkpoints.h"
#include "shardwave/trainer/config/train_config.h"
#include "shardwave/trainer/distributed/team.h"
#include "shardwave/trainer/metrics/running_means.h"
#include "shardwave/trainer/recipes/recipe_config.h"

namespace shardwave {

/// What a run starts from.
struct LearnerOrigin {
  /// Called on all ranks once the config has proved good, and may still change its precision. Null on all but
  /// rank 0, and for a new run, which `train.init_from` or another trainer's checkpoint may fill.
  std::function<const Checkpoint*()> find_checkpoint;
  std::vector<LoaderSource> training_sources;
};

/// All ranks throw it together, so they can still make collectives.
class Divergence : public DataError {
 public:
  using DataError::DataError;
};

struct NetworkSize {
  std::string name;
  std::int64_t parameters = 0;
  /// With its optimiser and EMA.
  std::uint64_t checkpoint_bytes = 0;
};

/// A recipe with its optimisers and its EMA: all of training that needs tensors, behind an interface that
/// does not. All ranks make the same calls, but where it says otherwise.
class Learner {
 public:
  /// Rank 0 hands out the tensors from its `origin`. `config`, `team` and `observer` outlive this object.
  Learner(const TrainConfig& config, const CropFormat& crops, const Team& team, const LearnerOrigin& origin,
          const Observer& observer);
  Learner(const Learner&) = delete;
  Learner& operator=(const Learner&) = delete;
  ~Learner();

  /// On rank 0 of a new run that goes on from another trainer's checkpoint: the steps done there. Else 0.
  std::int64_t inherited_steps() const;

  /// If so, each rank stores a part of a checkpoint. Otherwise only rank 0 asks for its part.
  bool is_sharded() const;
  /// From a GPU it is a copy, which later steps leave alone. On the CPU it is a view.
  CheckpointPart checkpoint_part() const;
  /// What a checkpoint holds beside tensors. These two are for any rank alone.
  Json state() const;
  /// `state` is null for a checkpoint from before there was one, in whose `step` steps none was skipped.
  void restore(const Json& state, std::int64_t step);

  /// Queues a step, which runs each phase once, and returns the figures of the step before, unless settle()
  /// has. They are means over the global batch, the same on all ranks. Throws Divergence if
  /// that step had a gradient that was not finite and may not be skipped; such a one is never applied.
  Metrics train(const Batch& batch);
  /// The same for the last step. All other calls see a step only after this.
  Metrics settle();

  /// After train() has thrown: whether that step has changed any weights. For any rank alone.
  bool has_begun_update(std::int64_t step) const;

  /// One for each phase. For any rank alone.
  std::vector<NetworkSize> network_sizes() const;
  double frames_per_token() const;
  /// The updates in the EMA, and its whole averages, which only rank 0 gets.
  std::int64_t ema_count() const;
  std::vector<NamedArrays> ema_averages() const;

  /// Lends the recipe with the weights that are worth scoring, and then puts back those of training, bit for
  /// bit.
  void with_weights(bool of_ema, const std::function<void(const Recipe&)>& work) const;

 private:
  struct State;
  std::unique_ptr<State> state_;
};

struct CheckedNetworks {
  std::vector<NetworkSize> sizes;
  std::int64_t inherited_steps = 0;
};

/// Throws what a Learner would for the networks, and with `is_new_run` for its first weights. Without that
/// it touches no memory for the weights.
CheckedNetworks check_networks(const TrainConfig& config, const CropFormat& crops, bool is_new_run,
                               int world_size, const Observer& observer);

}  // namespace shardwave
