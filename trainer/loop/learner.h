#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "shardwave/loaders/batch.h"
#include "shardwave/trainer/config/train_config.h"
#include "shardwave/trainer/parallel/team.h"
#include "shardwave/trainer/run/checkpoints.h"
#include "shardwave/trainer/run/running_means.h"

namespace shardwave {

/// A recipe with its optimisers: all of training that needs tensors, behind an interface that does not.
/// Metrics are means over the global batch, and the same on all ranks.
class Learner {
 public:
  /// The weights hold nothing until initialize() is called or tensors() are filled. `config` and `team`
  /// outlive this object.
  Learner(const TrainConfig& config, const CropFormat& crops, const Team& team);
  Learner(const Learner&) = delete;
  Learner& operator=(const Learner&) = delete;
  ~Learner();

  void initialize();
  /// Views of all weights and optimiser state.
  TensorGroups tensors() const;

  /// Runs each phase once. Throws DataError, on all ranks, before a gradient that is not finite is applied.
  Metrics train(const Batch& batch);
  Metrics evaluate(const Batch& batch) const;
  /// Needs no other rank. `number` selects the noise.
  NamedArrays sample(const Array& clip, std::int64_t number) const;

 private:
  struct State;
  std::unique_ptr<State> state_;
};

struct NetworkSize {
  std::string name;
  std::int64_t parameters = 0;
};

/// One for each phase. It touches no memory for the weights.
std::vector<NetworkSize> network_sizes(const RecipeConfig& recipe, const CropFormat& crops);

}  // namespace shardwave
