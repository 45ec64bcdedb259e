#include "shardwave/trainer/step/learner.h"

#include <ATen/record_function.h>
#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <deque>
#include <utility>

#include "shardwave/trainer/data/pieces.h"
#include "shardwave/trainer/nn/precision.h"
#include "shardwave/trainer/step/computing.h"
#include "shardwave/trainer/step/first_weights.h"
#include "shardwave/trainer/step/pytorch_run.h"
#include "shardwave/trainer/step/transfer.h"
#include "shardwave/trainer/step/updater.h"

namespace shardwave {
namespace {

/// Runs `work` with the whole network at `values`, and then puts its own back.
void with_values(Placement& placement, const Shares& values, const std::function<void()>& work) {
  std::vector<std::pair<at::Tensor, at::Tensor>> kept;
  for (std::size_t i = 0; i < values.size(); ++i) {
    const at::Tensor& own = placement.shares()[i].values;
    if (own.is_same(values[i].values)) continue;
    kept.emplace_back(own.detach(), own.detach().clone());
    kept.back().first.copy_(values[i].values);
  }
  if (!kept.empty()) placement.publish();
  placement.hold_whole(work);
  for (const auto& [own, before] : kept) own.copy_(before);
  if (!kept.empty()) placement.publish();
}

/// A whole model: `trained`, and the frozen tensors.
Shares with_frozen(Shares trained, const Phase& phase) {
  for (const Parameters::Entry& entry : phase.parameters->all()) {
    if (!entry.is_trained) trained.push_back(TensorShare::whole(entry.name, entry.tensor));
  }
  return trained;
}

/// With the tensors of a new run by group, whole and on the host.
PytorchRun first_tensors(const Recipe& recipe, const TrainConfig& config, int world_size,
                         std::span<const LoaderSource> training_sources, const Observer& observer) {
  const at::NoGradGuard no_grad;
  const std::vector<Phase> phases = recipe.phases();
  for (const Phase& phase : phases)
    phase.parameters->initialize(RandomKey(config.seed).with("initialize").with(phase.name));
  recipe.learn_from(training_sources);
  PytorchRun first;
  if (config.forks_pytorch_run()) {
    first = load_pytorch_run(config, world_size, recipe, observer);
  } else if (!config.init.from.empty()) {
    for (auto& [phase, state] : load_first_weights(config.init, recipe, observer))
      first.tensors[phase + "-optimizer"] = std::move(state);
  }
  for (const Phase& phase : phases) {
    for (const Parameters::Entry& entry : phase.parameters->all())
      first.tensors[phase.name][entry.name] = entry.tensor.detach();
  }
  return first;
}

/// The groups that came from another trainer hold unless the config has its own.
Phase with_inherited_groups(Phase phase, const Json& groups) {
  if (!phase.optimizer.groups.empty() || !groups.contains(phase.name)) return phase;
  for (const Json& group : groups[phase.name]) {
    ParameterGroup& own = phase.optimizer.groups.emplace_back(
        ParameterGroup{.match = group.at("members"), .lr_scale = group.at("lr_scale")});
    if (group.contains("weight_decay")) own.weight_decay = group["weight_decay"].get<double>();
  }
  return phase;
}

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

std::vector<NetworkSize> sizes_of(const std::vector<Phase>& phases, const EmaConfig& ema) {
  std::vector<NetworkSize> sizes;
  for (const Phase& phase : phases) {
    std::uint64_t model_bytes = 0;
    for (const Parameters::Entry& entry : phase.parameters->all()) model_bytes += entry.tensor.nbytes();
    const std::int64_t count = phase.parameters->value_count();
    const std::uint64_t models = 1 + (&phase == &phases.back() ? ema.groups().size() : 0);
    const std::uint64_t states = phase.optimizer.kind == OptimizerConfig::Kind::kAdamW ? 2 : 3;
    sizes.push_back({.name = phase.name,
                     .parameters = count,
                     .checkpoint_bytes = (models * model_bytes) +
                                         (states * sizeof(float) * static_cast<std::uint64_t>(count))});
  }
  return sizes;
}

}  // namespace

struct Learner::State {
  const TrainConfig& config;
  const Team& team;
  std::unique_ptr<Recipe> recipe;
  std::deque<Updater> updaters;
  /// Those that are settled and not handed out. They outlast a step that fails.
  Metrics figures;
  std::int64_t inherited_steps = 0;
  Json inherited_groups = Json::object();

  /// `source_for` gives nothing for a group that is to start anew, and on all ranks but the leader.
  void fill(const std::function<TensorSource(const std::string&, const Shares&)>& source_for) {
    const auto fill_group = [&](const std::string& group, const Shares& shares) {
      hand_out(shares, source_for(group, shares), team);
    };
    for (Updater& updater : updaters) {
      const Phase& phase = updater.phase();
      fill_group(phase.name, with_frozen(updater.placement().shares(), phase));
      // Second, since the state of schedule-free AdamW has the weights to go on from.
      fill_group(phase.name + "-optimizer", updater.optimizer().state());
      updater.ema().restart();
      for (const auto& [name, average] : updater.ema().groups())
        fill_group(phase.name + "-" + name, with_frozen(average, phase));
      updater.placement().publish();
    }
  }

  void train_only(const Updater& updater) const {
    for (const Updater& other : updaters) other.phase().parameters->set_trainable(&other == &updater);
  }

  NamedTensors shared_pass(const Batch& piece) const {
    return recipe->shared_pass(piece, updaters.back().noise_for(piece));
  }

  /// `kept` is the shared pass, if that has been made.
  Loss loss_of(const Updater& updater, const Batch& piece, const std::optional<NamedTensors>& kept) const {
    const Phase& phase = updater.phase();
    if (!phase.loss_of_pass) return phase.loss(piece, updater.noise_for(piece));
    NamedTensors pass = kept ? *kept : shared_pass(piece);
    if (&updater != &updaters.back()) {
      for (auto& [name, tensor] : pass) tensor = tensor.detach();
    }
    return phase.loss_of_pass(pass);
  }
};

Learner::Learner(const TrainConfig& config, const CropFormat& crops, const Team& team,
                 const LearnerOrigin& origin, const Observer& observer)
    : state_(std::make_unique<State>(State{.config = config, .team = team})) {
  computing([&] {
    configure_libtorch(config, cpus_per_rank(team.ranks()));
    state_->recipe = config.recipe->build(crops);
    const std::vector<Phase> phases = state_->recipe->phases();
    check_groups(phases);
    const Checkpoint* checkpoint = origin.find_checkpoint();
    allow_tf32(config.tf32);
    PytorchRun first;
    if (team.is_leader() && checkpoint == nullptr)
      first =
          first_tensors(*state_->recipe, config, team.ranks().world_size, origin.training_sources, observer);
    const Json saved =
        checkpoint != nullptr ? checkpoint->state.value("learner", Json::object()) : first.state;
    state_->inherited_groups = Json::parse(team.broadcast(to_text(saved.value("groups", Json::object()))));
    for (const Phase& phase : phases)
      state_->updaters.emplace_back(with_inherited_groups(phase, state_->inherited_groups),
                                    &phase == &phases.back(), config, team, observer);

    state_->fill([&](const std::string& group, const Shares& shares) -> TensorSource {
      if (first.tensors.contains(group))
        return [&tensors = first.tensors[group]](const std::string& name) {
          return tensors.extract(name).mapped();
        };
      if (checkpoint == nullptr) return {};
      const bool begins_ema = group.starts_with(phases.back().name + "-ema") &&
                              checkpoint->state.at("config").value("ema.kind", "none") == "none";
      return begins_ema ? TensorSource() : source_of(checkpoint->open(group), shares);
    });
    state_->inherited_steps = first.step;
    if (!first.state.empty()) restore(first.state, first.step);
  });
}

Learner::~Learner() = default;

std::int64_t Learner::inherited_steps() const { return state_->inherited_steps; }

bool Learner::is_sharded() const { return shardwave::is_sharded(state_->config, state_->team); }

CheckpointPart Learner::checkpoint_part() const {
  return computing([&] {
    const Ranks& ranks = state_->team.ranks();
    CheckpointPart part{.index = ranks.rank, .count = is_sharded() ? ranks.world_size : 1};
    for (const Updater& updater : state_->updaters) {
      const Phase& phase = updater.phase();
      add_to_part(part, phase.name, with_frozen(updater.optimizer().results(), phase));
      add_to_part(part, phase.name + "-optimizer", updater.optimizer().state());
      for (const auto& [name, average] : updater.ema().groups())
        add_to_part(part, phase.name + "-" + name, with_frozen(average, phase));
    }
    return part;
  });
}

Json Learner::state() const {
  Json state{{"ema_updates", ema_count()}};
  for (const Updater& updater : state_->updaters) state["phases"][updater.phase().name] = updater.state();
  if (!state_->inherited_groups.empty()) state["groups"] = state_->inherited_groups;
  return state;
}

void Learner::restore(const Json& state, std::int64_t step) {
  for (Updater& updater : state_->updaters)
    updater.restore(state.is_null() ? Json{{"updates", step}} : state.at("phases").at(updater.phase().name));
  state_->updaters.back().ema().set_count(state.is_null() ? 0 : state.at("ema_updates").get<std::int64_t>());
}

Metrics Learner::train(const Batch& batch) {
  return computing([&] {
    Passes passes{.pieces = pieces_of(batch, state_->config.micro_batch_size)};
    std::array most{static_cast<double>(passes.pieces.size())};
    if (is_sharded()) state_->team.max(most);
    passes.count = static_cast<std::size_t>(most[0]);

    std::optional<NamedTensors> kept;
    if (passes.count == 1 && state_->updaters.back().phase().loss_of_pass) {
      RECORD_USER_SCOPE("forward");
      const Autocast autocast(scalar_type_of(state_->config.precision));
      state_->train_only(state_->updaters.back());
      kept = state_->shared_pass(passes.piece(0));
    }
    Metrics& figures = state_->figures;
    std::uint64_t held_bytes = 0;
    for (Updater& updater : state_->updaters) {
      state_->train_only(updater);
      held_bytes += updater.update(
          passes, [&](const Batch& piece) { return state_->loss_of(updater, piece, kept); }, figures);
    }
    figures["memory/state_bytes"] = static_cast<double>(held_bytes);
    return std::exchange(figures, {});
  });
}

Metrics Learner::settle() {
  return computing([&] {
    for (Updater& updater : state_->updaters) updater.settle(state_->figures);
    return std::exchange(state_->figures, {});
  });
}

bool Learner::has_begun_update(std::int64_t step) const {
  return std::ranges::any_of(state_->updaters,
                             [&](const Updater& updater) { return updater.has_queued(step); });
}

std::vector<NetworkSize> Learner::network_sizes() const {
  return sizes_of(state_->recipe->phases(), state_->config.ema);
}

double Learner::frames_per_token() const { return state_->recipe->frames_per_token(); }

std::int64_t Learner::ema_count() const { return state_->updaters.back().ema().count(); }

std::vector<NamedArrays> Learner::ema_averages() const {
  return computing([&] {
    const Updater& updater = state_->updaters.back();
    const std::map<std::string, Shares> groups = updater.ema().groups();
    std::vector<NamedArrays> averages;
    for (const std::string& name : state_->config.ema.groups())
      averages.push_back(bring_together(with_frozen(groups.at(name), updater.phase()), state_->team));
    return averages;
  });
}

void Learner::with_weights(bool of_ema, const std::function<void(const Recipe&)>& work) const {
  std::function<void()> lent = [&] { work(*state_->recipe); };
  for (const Updater& updater : state_->updaters) {
    const bool is_averaged = of_ema && &updater == &state_->updaters.back();
    lent = [&updater, is_averaged, inner = std::move(lent)] {
      with_values(updater.placement(),
                  is_averaged ? updater.ema().main_average() : updater.optimizer().results(), inner);
    };
  }
  computing(lent);
}

CheckedNetworks check_networks(const TrainConfig& config, const CropFormat& crops, bool is_new_run,
                               int world_size, const Observer& observer) {
  return computing([&] {
    const std::unique_ptr<Recipe> recipe = config.recipe->build(crops);
    const std::vector<Phase> phases = recipe->phases();
    check_groups(phases);
    CheckedNetworks checked{.sizes = sizes_of(phases, config.ema)};
    if (!is_new_run || (config.init.from.empty() && !config.forks_pytorch_run())) return checked;
    // A recipe may keep some of what it has, in place of the file's.
    for (const Phase& phase : phases) {
      for (const Parameters::Entry& entry : phase.parameters->all()) {
        if (!entry.is_trained) entry.tensor.detach().zero_();
      }
    }
    if (config.forks_pytorch_run()) {
      checked.inherited_steps = load_pytorch_run(config, world_size, *recipe, observer).step;
    } else {
      load_first_weights(config.init, *recipe, observer);
    }
    return checked;
  });
}

}  // namespace shardwave
