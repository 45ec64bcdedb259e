#include "shardwave/trainer/step/pytorch_optimizer.h"

#include <fmt/core.h>

#include <algorithm>
#include <functional>
#include <map>
#include <numeric>
#include <optional>

#include "shardwave/dataio/core/error.h"

// PyTorch keeps no names with an optimiser's state. It numbers the tensors group by group, and within a group
// they come in the order in which the model's state dict lists them.
namespace shardwave {
namespace {

struct TrainedTensor {
  std::string name;
  std::string stored_name;
  at::Tensor values;
};

/// A tensor's place in the optimiser.
struct StateSlot {
  std::string prefix;
  /// If the optimiser was given named parameters.
  std::string name;
  /// Unset for one without state, which was frozen or never had a gradient.
  std::optional<Shape> shape;
};

struct StoredGroup {
  std::string prefix;
  std::vector<StateSlot> slots;
};

/// For each group, the tensors of its slots.
using Membership = std::vector<std::vector<const TrainedTensor*>>;

std::vector<TrainedTensor> in_stored_order(const WeightsFile& file, const WeightsMatch& match,
                                           const Parameters& parameters) {
  std::map<std::string, TrainedTensor> by_stored_name;
  for (const Parameters::Entry& entry : parameters.all()) {
    const auto stored = match.stored_names.find(entry.name);
    if (entry.is_trained && stored != match.stored_names.end())
      by_stored_name[stored->second] = {entry.name, stored->second, entry.tensor};
  }
  std::vector<TrainedTensor> tensors;
  for (const std::string& stored : file.order) {
    if (by_stored_name.contains(stored)) tensors.push_back(by_stored_name[stored]);
  }
  return tensors;
}

std::vector<StoredGroup> groups_below(const WeightsFile& file, const std::string& optimizer, bool with_idle) {
  std::vector<StoredGroup> groups;
  for (int number = 0; file.number(fmt::format("{}param_groups.{}.lr", optimizer, number)); ++number) {
    StoredGroup group{.prefix = fmt::format("{}param_groups.{}.", optimizer, number)};
    for (int i = 0; file.metadata.contains(fmt::format("{}params.{}", group.prefix, i)); ++i) {
      const std::string state = fmt::format("{}state.{}.", optimizer,
                                            file.metadata.at(fmt::format("{}params.{}", group.prefix, i)));
      const auto moment = file.tensors.find(state + "exp_avg_sq");
      const auto name = file.metadata.find(fmt::format("{}param_names.{}", group.prefix, i));
      if (moment == file.tensors.end() && !with_idle) continue;
      std::optional<Shape> shape;
      if (moment != file.tensors.end()) shape = moment->second.sizes().vec();
      group.slots.push_back({state, name == file.metadata.end() ? "" : name->second, shape});
    }
    if (!group.slots.empty()) groups.push_back(std::move(group));
  }
  return groups;
}

bool fills(const std::vector<const TrainedTensor*>& tensors, const StoredGroup& group) {
  return std::ranges::equal(tensors, group.slots, [](const TrainedTensor* tensor, const StateSlot& slot) {
    return !slot.shape || tensor->values.sizes() == *slot.shape;
  });
}

Membership by_names(const std::vector<TrainedTensor>& tensors, const std::vector<StoredGroup>& groups,
                    const std::string& model_prefix) {
  Membership members;
  for (const StoredGroup& group : groups) {
    members.emplace_back();
    for (const StateSlot& slot : group.slots) {
      const std::string ending = plain_name(slot.name);
      const auto is_it = [&](const TrainedTensor& tensor) {
        return plain_name(tensor.stored_name) == model_prefix + ending;
      };
      if (const auto found = std::ranges::find_if(tensors, is_it); found != tensors.end())
        members.back().push_back(&*found);
    }
  }
  return members;
}

/// Tensors with one label form a group. Each stored group takes the first that is left and fits it.
Membership by_labels(const std::vector<TrainedTensor>& tensors, const std::vector<StoredGroup>& groups,
                     const std::function<std::int64_t(const TrainedTensor&)>& label_of) {
  std::map<std::int64_t, std::vector<const TrainedTensor*>> labelled;
  for (const TrainedTensor& tensor : tensors) labelled[label_of(tensor)].push_back(&tensor);
  Membership members;
  for (const StoredGroup& group : groups) {
    const auto found =
        std::ranges::find_if(labelled, [&](const auto& one) { return fills(one.second, group); });
    members.push_back(found == labelled.end() ? Membership::value_type() : labelled.extract(found).mapped());
  }
  return members;
}

/// Tries the ways in which trainers form groups, of which the shapes leave hardly ever more than one.
std::optional<Membership> membership_of(const std::vector<TrainedTensor>& tensors,
                                        const std::vector<StoredGroup>& groups, const WeightsMatch& match,
                                        const OptimizerConfig& config) {
  std::vector<std::int64_t> in_runs;
  for (std::size_t i = 0; i < groups.size(); ++i)
    in_runs.insert(in_runs.end(), groups[i].slots.size(), static_cast<std::int64_t>(i));
  if (in_runs.size() != tensors.size()) return std::nullopt;
  const auto as_configured = [&](const TrainedTensor& tensor) {
    const auto holds = [&](const ParameterGroup& group) { return group.holds(tensor.name); };
    return std::ranges::find_if(config.groups, holds) - config.groups.begin();
  };
  const auto labelled = std::bind_front(by_labels, std::cref(tensors), std::cref(groups));
  for (const Membership& members :
       {by_names(tensors, groups, match.prefix), labelled(as_configured),
        labelled([](const TrainedTensor& tensor) { return tensor.values.dim() < 2; }),
        labelled([](const TrainedTensor& tensor) { return tensor.stored_name.ends_with("bias"); }),
        labelled([&](const TrainedTensor& tensor) { return in_runs[&tensor - tensors.data()]; })}) {
    if (std::ranges::equal(members, groups, fills)) return members;
  }
  return std::nullopt;
}

/// With the weights as the optimiser holds them in training.
void add_schedule_free(NamedTensors& state, const WeightsFile& file, const StoredGroup& group,
                       const StateSlot& slot, const TrainedTensor& tensor) {
  const at::Tensor weights = tensor.values.detach();
  const at::Tensor z = slot.shape ? file.tensors.at(slot.prefix + "z").to(at::kFloat) : weights.clone();
  const bool is_average = file.metadata.contains(group.prefix + "train_mode") &&
                          file.metadata.at(group.prefix + "train_mode") == "false";
  const double beta1 = file.number(group.prefix + "betas.0").value_or(1);
  state[tensor.name + ".y"] = is_average ? at::lerp(weights, z, 1 - beta1) : weights.clone();
  state[tensor.name + ".z"] = z;
  for (const auto& [ours, theirs] :
       {std::pair("step", "k"), {"lr_max", "lr_max"}, {"weight_sum", "weight_sum"}})
    state.try_emplace(ours, at::scalar_tensor(file.number(group.prefix + theirs).value_or(0), at::kDouble));
}

PytorchOptimizer gather(const WeightsFile& file, const std::vector<StoredGroup>& groups,
                        const Membership& members, const Phase& phase) {
  std::string first;
  for (const StoredGroup& group : groups) {
    const auto slot =
        std::ranges::find_if(group.slots, [](const StateSlot& one) { return one.shape.has_value(); });
    if (first.empty() && slot != group.slots.end()) first = slot->prefix;
  }
  const bool is_schedule_free = file.tensors.contains(first + "z");
  if (is_schedule_free != (phase.optimizer.kind == OptimizerConfig::Kind::kScheduleFree)) {
    throw UsageError({.file = file.path}, "holds the state of another kind of optimiser than the config has",
                     fmt::format("set optimizer.kind={}", is_schedule_free ? "schedule_free" : "adamw"));
  }
  if (!is_schedule_free &&
      (!file.tensors.contains(first + "exp_avg") || file.tensors.contains(first + "max_exp_avg_sq"))) {
    throw DataError({.file = file.path}, "holds the state of an optimiser that is not plain AdamW",
                    "start from its weights alone, with train.init_from");
  }
  PytorchOptimizer found;
  for (std::size_t g = 0; g < groups.size(); ++g) {
    found.groups.push_back({.prefix = groups[g].prefix});
    for (std::size_t i = 0; i < members[g].size(); ++i) {
      const StateSlot& slot = groups[g].slots[i];
      const std::string& name = found.groups.back().members.emplace_back(members[g][i]->name);
      const auto moment = [&](const char* kind) {
        return slot.shape ? file.tensors.at(slot.prefix + kind) : at::zeros_like(members[g][i]->values);
      };
      found.state[name + ".exp_avg_sq"] = moment("exp_avg_sq");
      if (is_schedule_free) {
        add_schedule_free(found.state, file, groups[g], slot, *members[g][i]);
      } else {
        found.state[name + ".exp_avg"] = moment("exp_avg");
      }
    }
  }
  found.state.try_emplace("step", at::scalar_tensor(file.number(first + "step").value_or(0), at::kDouble));
  return found;
}

}  // namespace

PytorchOptimizer find_pytorch_optimizer(const WeightsFile& file, const WeightsMatch& match,
                                        const Phase& phase, const std::string& remedy) {
  constexpr std::string_view kFirstMember = "param_groups.0.params.0";
  const std::vector<TrainedTensor> tensors = in_stored_order(file, match, *phase.parameters);
  const std::size_t trained = phase.parameters->names().size();
  std::string others;
  for (const auto& [key, value] : file.metadata) {
    if (!key.ends_with(kFirstMember)) continue;
    const std::string prefix = key.substr(0, key.size() - kFirstMember.size());
    const std::vector<StoredGroup> groups = groups_below(file, prefix, /*with_idle=*/false);
    for (const std::vector<StoredGroup>& tried : {groups, groups_below(file, prefix, /*with_idle=*/true)}) {
      const std::optional<Membership> members = membership_of(tensors, tried, match, phase.optimizer);
      if (members && !groups.empty() && tensors.size() == trained)
        return gather(file, tried, *members, phase);
    }
    others += fmt::format(", and '{}' has state for", prefix.substr(0, prefix.size() - 1));
    for (const StoredGroup& group : groups)
      others += fmt::format("{} {}", &group == groups.data() ? "" : " +", group.slots.size());
    if (groups.empty()) others += " none";
  }
  if (others.empty()) throw DataError({.file = file.path}, "holds no AdamW state", remedy);
  throw DataError(
      {.file = file.path},
      fmt::format("holds no AdamW state whose shapes fit: the {} trains {} tensors{}", phase.name, trained,
                  others),
      "freeze the same tensors, list the members of its groups in optimizer.groups, or " + remedy);
}

}  // namespace shardwave
