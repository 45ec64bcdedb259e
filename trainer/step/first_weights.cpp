#include "shardwave/trainer/step/first_weights.h"

#include <fmt/core.h>

#include <utility>

#include "shardwave/dataio/core/error.h"
#include "shardwave/trainer/checkpoint/checkpoints.h"
#include "shardwave/trainer/optim/optimizer.h"
#include "shardwave/trainer/step/pytorch_optimizer.h"
#include "shardwave/trainer/step/renaming.h"

namespace shardwave {
namespace {

/// A file, or a checkpoint of ours with a file for each phase.
class Origin {
 public:
  Origin(const InitConfig& init, const Observer& observer) : init_(init) {
    std::error_code unreadable;
    if (std::filesystem::is_directory(init.from, unreadable)) {
      checkpoint_ = find_checkpoint(init.from, observer);
    } else {
      file_ = read_weights(init.from);
    }
  }

  /// The key picks among the last phase's weights: a part of the file, or a checkpoint's "ema".
  WeightsMatch load(const Recipe& recipe, const Phase& phase, bool is_last) {
    std::string key = is_last ? init_.key : "";
    if (checkpoint_) {
      const std::string group = key.empty() ? phase.name : phase.name + "-" + std::exchange(key, "");
      const std::filesystem::path path = checkpoint_->files_of(group).front();
      if (is_last && !checkpoint_->has(group)) {
        throw UsageError(
            {.file = checkpoint_->folder}, fmt::format("has no {}", path.filename().string()),
            "unset train.init_key, or name an EMA that the run kept: ema, or ema-0 for a post-hoc one");
      }
      file_ = checkpoint_->has(group) ? read_weights(checkpoint_->open(group)) : WeightsFile{.path = path};
    }
    return load_weights(file_, *phase.parameters, adapter_for(recipe, phase, init_), key);
  }

  /// For the phase that was loaded last.
  NamedTensors optimizer_state(const Phase& phase, const WeightsMatch& match) const {
    if (checkpoint_) return read_weights(checkpoint_->open(phase.name + "-optimizer")).tensors;
    return find_pytorch_optimizer(file_, match, phase, "set train.init_optimizer=false").state;
  }

  const std::filesystem::path& file() const { return file_.path; }

 private:
  const InitConfig& init_;
  std::optional<Checkpoint> checkpoint_;
  WeightsFile file_;
};

NamedTensors checked_optimizer_state(const Phase& phase, NamedTensors saved,
                                     const std::filesystem::path& file) {
  Shares shapes = whole_shares(*phase.parameters);
  for (TensorShare& share : shapes) share.values = at::empty({0});
  for (const TensorShare& share : Optimizer::make(shapes, phase.optimizer)->state()) {
    const auto found = saved.find(share.name);
    if (found == saved.end() || found->second.sizes() != share.shape) {
      throw DataError({.file = file}, fmt::format("its optimiser has no '{}' that fits", share.name),
                      "use the same model and optimizer.kind, or set train.init_optimizer=false");
    }
  }
  return saved;
}

}  // namespace

OptimizerStates load_first_weights(const InitConfig& init, const Recipe& recipe, const Observer& observer) {
  OptimizerStates states;
  Origin origin(init, observer);
  const std::vector<Phase> phases = recipe.phases();
  for (const Phase& phase : phases) {
    const bool is_last = &phase == &phases.back();
    if (init.optimizer && !init.key.empty() && phase.optimizer.kind == OptimizerConfig::Kind::kScheduleFree) {
      throw UsageError(
          {}, "the state of schedule_free includes the weights, and would replace those of train.init_key",
          "unset train.init_key or train.init_optimizer");
    }
    const WeightsMatch match = origin.load(recipe, phase, is_last);
    if (match.loaded == 0 && !is_last) {
      observer.warn(
          fmt::format("{} holds no weights for the {}, which starts anew", init.from.string(), phase.name));
      continue;
    }
    if (match.loaded == 0)
      require_all(match, origin.file(), "check train.init_from, train.init_key and the model's keys");
    if (init.strict)
      require_all(match, origin.file(),
                  "change the model's keys, map its names in train.rename, or set train.init_strict=false to "
                  "skip these");
    for (const std::string& finding : match.skipped)
      observer.warn(fmt::format("{}: skipped, as {}", origin.file().string(), finding));
    if (init.optimizer)
      states[phase.name] = checked_optimizer_state(phase, origin.optimizer_state(phase, match), init.from);
  }
  return states;
}

}  // namespace shardwave
