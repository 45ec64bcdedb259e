#include "shardwave/trainer/learn/learner.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <deque>

#include "shardwave/trainer/learn/computing.h"
#include "shardwave/trainer/learn/first_weights.h"
#include "shardwave/trainer/learn/updater.h"
#include "shardwave/trainer/loop/pieces.h"
#include "shardwave/trainer/nn/stored.h"
#include "shardwave/trainer/optim/ema.h"

namespace shardwave {
namespace {

/// Gives parameters other values for as long as it lives.
class Loan {
 public:
  Loan(const Parameters& parameters, const std::vector<at::Tensor>& values) {
    const at::NoGradGuard no_grad;
    for (std::size_t i = 0; i < values.size(); ++i) {
      const at::Tensor& parameter = parameters.tensors()[i];
      if (parameter.is_same(values[i])) continue;
      kept_.emplace_back(parameter, parameter.clone());
      parameter.copy_(values[i]);
    }
  }
  Loan(const Loan&) = delete;
  Loan& operator=(const Loan&) = delete;

  ~Loan() {
    const at::NoGradGuard no_grad;
    for (const auto& [parameter, values] : kept_) parameter.copy_(values);
  }

 private:
  std::vector<std::pair<at::Tensor, at::Tensor>> kept_;
};

void check_groups(const std::vector<Phase>& phases) {
  for (const ParameterGroup& group : phases.back().optimizer.groups) {
    const auto has_member = [&](const Phase& phase) {
      return std::ranges::any_of(phase.parameters->names(),
                                 [&](const std::string& name) { return group.holds(name); });
    };
    if (std::ranges::any_of(phases, has_member)) continue;
    throw UsageError({}, fmt::format("optimizer.groups.{}.match matches no parameter", group.name),
                     fmt::format("write patterns for whole names, which are like '{}'",
                                 phases.back().parameters->names().front()));
  }
}

}  // namespace

struct Learner::State {
  const TrainConfig& config;
  const Team& team;
  std::unique_ptr<Recipe> recipe;
  std::deque<Updater> updaters;
  std::optional<Ema> ema;

  const Phase& last_phase() const { return updaters.back().phase(); }

  TensorGroups trained_tensors() const {
    TensorGroups groups;
    for (const Updater& updater : updaters) {
      groups[updater.phase().name] = arrays_of(*updater.phase().parameters, updater.optimizer().results());
      groups[updater.phase().name + "-optimizer"] = updater.optimizer().state();
    }
    return groups;
  }

  TensorGroups ema_tensors() const {
    TensorGroups groups;
    for (auto& [name, arrays] : ema->groups()) groups[last_phase().name + "-" + name] = std::move(arrays);
    return groups;
  }
};

Learner::Learner(const TrainConfig& config, const CropFormat& crops, const Team& team)
    : state_(std::make_unique<State>(State{.config = config, .team = team})) {
  computing([&] {
    configure_libtorch(config, cpus_per_rank(team.ranks()));
    state_->recipe = config.recipe->build(crops);
    check_groups(state_->recipe->phases());
    for (const Phase& phase : state_->recipe->phases()) state_->updaters.emplace_back(phase, config, team);
    state_->ema.emplace(*state_->last_phase().parameters, config.ema);
  });
}

Learner::~Learner() = default;

void Learner::initialize(const Dataset& training_set, const Observer& observer) {
  computing([&] {
    const at::NoGradGuard no_grad;
    const RandomKey key = RandomKey(state_->config.seed).with("initialize");
    for (const Updater& updater : state_->updaters)
      updater.phase().parameters->initialize(key.with(updater.phase().name));
    state_->recipe->learn_from(training_set);
    if (!state_->config.init.from.empty()) {
      const auto optimizer_state = [&](const std::string& phase) {
        return state_->trained_tensors().at(phase + "-optimizer");
      };
      load_first_weights(state_->config.init, *state_->recipe, optimizer_state, observer);
    }
    state_->ema->restart();
  });
}

void Learner::load(const Checkpoint& checkpoint) {
  computing([&] {
    checkpoint.read(state_->trained_tensors());
    state_->ema->restart();
    if (checkpoint.state.at("config").value("ema.kind", "none") != "none")
      checkpoint.read(state_->ema_tensors());
  });
}

TensorGroups Learner::tensors() const {
  return computing([&] {
    TensorGroups groups = state_->trained_tensors();
    groups.merge(state_->ema_tensors());
    return groups;
  });
}

Json Learner::state() const {
  Json state{{"ema_updates", ema_count()}};
  for (const Updater& updater : state_->updaters) state["phases"][updater.phase().name] = updater.state();
  return state;
}

void Learner::restore(const Json& state, std::int64_t step) {
  for (Updater& updater : state_->updaters)
    updater.restore(state.is_null() ? Json{{"updates", step}} : state.at("phases").at(updater.phase().name));
  state_->ema->set_count(state.is_null() ? 0 : state.at("ema_updates").get<std::int64_t>());
}

Metrics Learner::train(const Batch& batch, const Observer& observer) {
  return computing([&] {
    const std::vector<Batch> pieces = pieces_of(batch, state_->config.micro_batch_size);
    RunningMeans terms;
    Metrics metrics;
    bool all_applied = true;
    for (Updater& updater : state_->updaters) {
      const bool is_last = &updater == &state_->updaters.back();
      for (const Updater& other : state_->updaters)
        other.phase().parameters->set_trainable(&other == &updater);
      updater.backpropagate(pieces, is_last ? "loss" : "", terms);
      const bool applied = updater.apply(batch.step, metrics, observer);
      if (applied && is_last) state_->ema->update(updater.updates());
      all_applied = all_applied && applied;
    }
    terms.sum_over(state_->team);
    metrics.merge(terms.take());
    // A skipped step left no trace in the weights, and must not blot out the other steps of its line.
    if (!all_applied)
      std::erase_if(metrics, [](const auto& metric) { return !std::isfinite(metric.second); });
    return metrics;
  });
}

double Learner::frames_per_token() const { return state_->recipe->frames_per_token(); }

std::int64_t Learner::ema_count() const { return state_->ema->count(); }

std::vector<NamedArrays> Learner::ema_averages() const {
  const TensorGroups groups = state_->ema->groups();
  std::vector<NamedArrays> averages;
  for (const std::string& name : state_->config.ema.groups()) averages.push_back(groups.at(name));
  return averages;
}

void Learner::with_weights(bool of_ema, const std::function<void(const Recipe&)>& work) const {
  computing([&] {
    std::deque<Loan> loans;
    for (const Updater& updater : state_->updaters) {
      const bool is_averaged = of_ema && &updater == &state_->updaters.back();
      loans.emplace_back(*updater.phase().parameters,
                         is_averaged ? state_->ema->main_average() : updater.optimizer().results());
    }
    work(*state_->recipe);
  });
}

std::vector<NetworkSize> network_sizes(const TrainConfig& config, const CropFormat& crops) {
  return computing([&] {
    const std::unique_ptr<Recipe> built = config.recipe->build(crops);
    const std::vector<Phase> phases = built->phases();
    check_groups(phases);
    std::vector<NetworkSize> sizes;
    for (const Phase& phase : phases) {
      std::uint64_t model_bytes = 0;
      for (const Parameters::Entry& entry : phase.parameters->all()) model_bytes += entry.tensor.nbytes();
      const std::int64_t count = phase.parameters->value_count();
      const std::uint64_t models = 1 + (&phase == &phases.back() ? config.ema.groups().size() : 0);
      const std::uint64_t states = phase.optimizer.kind == OptimizerConfig::Kind::kAdamW ? 2 : 3;
      sizes.push_back({.name = phase.name,
                       .parameters = count,
                       .checkpoint_bytes = (models * model_bytes) +
                                           (states * sizeof(float) * static_cast<std::uint64_t>(count))});
    }
    return sizes;
  });
}

}  // namespace shardwave
