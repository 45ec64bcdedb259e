#include "shardwave/trainer/loop/learner.h"

#include <fmt/core.h>

#include <cmath>

#include "shardwave/dataio/core/error.h"
#include "shardwave/trainer/nn/arrays.h"
#include "shardwave/trainer/optim/adamw.h"
#include "shardwave/trainer/recipes/recipe.h"

namespace shardwave {
namespace {

struct Updater {
  Phase phase;
  AdamW optimizer;
  std::unique_ptr<GradientAverager> averager;
};

double share_of_global(const Batch& batch) {
  return static_cast<double>(batch.size) / static_cast<double>(batch.global_size);
}

/// Turns means over this rank's items into means over the global batch, with one collective.
Metrics global_means(const NamedTensors& local_means, const Batch& batch, const Team& team) {
  std::vector<double> values;
  for (const auto& [name, mean] : local_means) values.push_back(mean.item<double>() * share_of_global(batch));
  team.sum(values);
  Metrics metrics;
  for (const auto& [name, mean] : local_means) metrics.emplace(name, values[metrics.size()]);
  return metrics;
}

/// Returns `work()`, and words LibTorch's exceptions for users.
template <class Work>
auto computing(const Work& work) {
  try {
    return work();
  } catch (const c10::Error& error) {
    if (error.msg().find("can't allocate memory") == std::string::npos)
      throw std::runtime_error(error.what_without_backtrace());
    throw IoError({}, "out of memory", "use a smaller model, data.global_batch_size or data.seconds");
  }
}

}  // namespace

struct Learner::State {
  const TrainConfig& config;
  const Team& team;
  std::unique_ptr<Recipe> recipe;
  std::vector<Updater> updaters;

  /// Updates the phase's parameters, and adds its figures to `metrics` and its local means to `losses`.
  void run_phase(Updater& updater, const Batch& batch, Metrics& metrics, NamedTensors& losses) const {
    const Phase& phase = updater.phase;
    for (const Updater& other : updaters) other.phase.parameters->set_trainable(&other == &updater);
    const RandomKey key =
        RandomKey(config.seed).with("train").with(static_cast<std::uint64_t>(batch.step)).with(phase.name);
    const Loss loss = phase.loss(batch, Noise(key, batch.first_slot));
    // The ranks' gradients are averaged with equal weights, but their shares of the batch may differ.
    updater.averager->backward(loss.total * (share_of_global(batch) * team.ranks().world_size));

    const double norm = updater.optimizer.gradient_norm();
    if (!std::isfinite(norm)) {
      throw DataError({.file = config.run.dir},
                      fmt::format("training diverged: the gradient of the {} is not finite in step {}",
                                  phase.name, batch.step + 1),
                      "lower the learning rates and run again, which resumes from the last checkpoint");
    }
    const double rate = phase.optimizer.lr * config.schedule.factor(batch.step, config.steps);
    updater.optimizer.update(rate, norm);

    metrics[phase.name + "/grad_norm"] = norm;
    metrics[phase.name + "/lr"] = rate;
    losses["loss"] = loss.total.detach();
    for (const auto& [name, term] : loss.terms) losses[name] = term.detach();
  }
};

Learner::Learner(const TrainConfig& config, const CropFormat& crops, const Team& team)
    : state_(std::make_unique<State>(State{.config = config, .team = team})) {
  at::set_num_threads(config.threads.value_or(cpus_per_rank(team.ranks())));
  computing([&] {
    state_->recipe = config.recipe->build(crops);
    for (const Phase& phase : state_->recipe->phases()) {
      state_->updaters.push_back({.phase = phase,
                                  .optimizer = AdamW(*phase.parameters, phase.optimizer),
                                  .averager = team.averager_for(*phase.parameters)});
    }
  });
}

Learner::~Learner() = default;

void Learner::initialize() {
  const RandomKey key = RandomKey(state_->config.seed).with("initialize");
  for (const Updater& updater : state_->updaters)
    updater.phase.parameters->initialize(key.with(updater.phase.name));
}

TensorGroups Learner::tensors() const {
  TensorGroups groups;
  for (const Updater& updater : state_->updaters) {
    const Parameters& parameters = *updater.phase.parameters;
    for (std::size_t i = 0; i < parameters.names().size(); ++i) {
      groups[updater.phase.name].emplace(parameters.names()[i], array_of(parameters.tensors()[i]));
    }
    groups[updater.phase.name + "-optimizer"] = updater.optimizer.state();
  }
  return groups;
}

Metrics Learner::train(const Batch& batch) {
  return computing([&] {
    Metrics metrics;
    NamedTensors losses;
    for (Updater& updater : state_->updaters) state_->run_phase(updater, batch, metrics, losses);
    metrics.merge(global_means(losses, batch, state_->team));
    return metrics;
  });
}

Metrics Learner::evaluate(const Batch& batch) const {
  return computing([&] {
    const at::NoGradGuard no_grad;
    const Noise noise(RandomKey(0).with("evaluate").with(static_cast<std::uint64_t>(batch.step)),
                      batch.first_slot);
    return global_means(state_->recipe->evaluate(batch, noise), batch, state_->team);
  });
}

NamedArrays Learner::sample(const Array& clip, std::int64_t number) const {
  return computing([&] {
    const at::NoGradGuard no_grad;
    NamedArrays sounds;
    for (const auto& [name, sound] :
         state_->recipe->sample(tensor_of(clip), Noise(RandomKey(0).with("sample"), number))) {
      sounds.emplace(name, array_of(sound.contiguous()));
    }
    return sounds;
  });
}

std::vector<NetworkSize> network_sizes(const RecipeConfig& recipe, const CropFormat& crops) {
  return computing([&] {
    const std::unique_ptr<Recipe> built = recipe.build(crops);
    std::vector<NetworkSize> sizes;
    for (const Phase& phase : built->phases())
      sizes.push_back({.name = phase.name, .parameters = phase.parameters->value_count()});
    return sizes;
  });
}

}  // namespace shardwave
