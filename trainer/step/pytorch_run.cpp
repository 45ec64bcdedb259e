#include "shardwave/trainer/step/pytorch_run.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <set>

#include "shardwave/trainer/step/pytorch_ema.h"
#include "shardwave/trainer/step/pytorch_optimizer.h"
#include "shardwave/trainer/step/renaming.h"

namespace shardwave {
namespace {

class RunReader {
 public:
  RunReader(const TrainConfig& config, int world_size, const Observer& observer)
      : config_(config),
        world_size_(world_size),
        observer_(observer),
        file_(read_weights(config.fork_from)),
        ema_(file_) {}

  PytorchRun read(const Recipe& recipe) && {
    const std::vector<Phase> phases = recipe.phases();
    std::map<std::string, PytorchOptimizer> optimizers;
    for (const Phase& phase : phases) {
      const bool is_last = &phase == &phases.back();
      const WeightsMatch match =
          load_weights(file_, *phase.parameters, adapter_for(recipe, phase, config_.init));
      if (match.loaded == 0 && !is_last) {
        warn(fmt::format("holds no weights for the {}, which starts anew", phase.name));
        continue;
      }
      require_all(match, file_.path, "change the model's keys, or map its names to ours in train.rename");
      const PytorchOptimizer& optimizer = optimizers[phase.name] =
          find_pytorch_optimizer(file_, match, phase, "start from its weights alone, with train.init_from");
      if (!is_last) continue;
      find_step(optimizer.state.at("step").item<std::int64_t>());
      add_ema(phase, match);
    }
    for (const Phase& phase : phases) {
      run_.state["phases"][phase.name] = counters();
      if (optimizers.contains(phase.name)) add_optimizer(phase, std::move(optimizers[phase.name]));
    }
    return std::move(run_);
  }

 private:
  void warn(const std::string& finding) {
    if (warned_.insert(finding).second) observer_.warn(fmt::format("{}: {}", file_.path.string(), finding));
  }

  /// The trainers' counters go on over updates that the optimiser has skipped, and so do their schedules.
  void find_step(std::int64_t updates) {
    run_.step = updates;
    for (const char* key : {"global_step", "iter_num", "it", "step"}) {
      const std::optional<double> count = file_.number(key);
      if (!count) continue;
      // supervoice stores the number of its next step, counted from 1.
      run_.step =
          std::max<std::int64_t>(updates, std::llround(*count) - (file_.metadata.contains("run_id") ? 1 : 0));
      break;
    }
    if (run_.step < config_.steps) return;
    throw UsageError(
        {.file = file_.path},
        fmt::format("the run has done {} steps, and so is past train.steps={}", run_.step, config_.steps),
        "raise that to the length of the whole run");
  }

  Json counters() const {
    constexpr std::string_view kCleanUpdates = "_growth_tracker";
    Json state{{"updates", run_.step}};
    for (const auto& [key, value] : file_.metadata) {
      if (!key.ends_with(kCleanUpdates)) continue;
      if (const std::optional<double> scale =
              file_.number(key.substr(0, key.size() - kCleanUpdates.size()) + "scale")) {
        state["loss_scale"] = *scale;
        state["clean_updates"] = std::llround(file_.number(key).value_or(0));
      }
    }
    return state;
  }

  void add_ema(const Phase& phase, const WeightsMatch& match) {
    const std::vector<std::string> groups = config_.ema.groups();
    run_.state["ema_updates"] = 0;
    if (groups.empty() != (ema_.averages() == 0))
      warn(groups.empty() ? "its EMA is left behind, since ema.kind is none"
                          : "holds no EMA, so that starts anew");
    if (groups.empty() || ema_.averages() == 0) return;
    if (groups.size() != ema_.averages()) {
      throw UsageError({.file = file_.path},
                       fmt::format("holds {} averages of the weights, but the config has {}", ema_.averages(),
                                   groups.size()),
                       "set ema.kind and ema.widths as that run had them");
    }
    for (std::size_t i = 0; i < groups.size(); ++i)
      run_.tensors[phase.name + "-" + groups[i]] = ema_.average(i, match, *phase.parameters);
    run_.state["ema_updates"] =
        ema_.updates().value_or(std::max<std::int64_t>(0, run_.step - config_.ema.start));
  }

  /// The config stands for the largest group, and the others keep how they differ from that.
  void add_optimizer(const Phase& phase, PytorchOptimizer optimizer) {
    const auto size_of_group = [&](const PytorchOptimizer::Group& group) {
      std::int64_t values = 0;
      for (const std::string& name : group.members)
        values += optimizer.state.at(name + ".exp_avg_sq").numel();
      return values;
    };
    const std::string main = std::ranges::max(optimizer.groups, {}, size_of_group).prefix;
    const auto peak_rate = [&](const std::string& group) {
      return file_.number(group + "initial_lr").value_or(file_.number(group + "lr").value_or(0));
    };
    for (const auto& [prefix, members] : optimizer.groups) {
      if (prefix == main || !phase.optimizer.groups.empty()) continue;
      const std::optional<double> decay = file_.number(prefix + "weight_decay");
      Json group{{"members", members},
                 {"lr_scale", peak_rate(main) > 0 ? peak_rate(prefix) / peak_rate(main) : 1}};
      if (decay && decay != file_.number(main + "weight_decay")) group["weight_decay"] = *decay;
      run_.state["groups"][phase.name].push_back(group);
    }
    for (const PytorchOptimizer::Group& group : optimizer.groups)
      compare_settings(phase, group, group.prefix == main || !phase.optimizer.groups.empty());
    run_.tensors[phase.name + "-optimizer"] = std::move(optimizer.state);
  }

  void compare_settings(const Phase& phase, const PytorchOptimizer::Group& stored_group,
                        bool follows_config) {
    const OptimizerConfig& own = phase.optimizer;
    const std::string& group = stored_group.prefix;
    const auto compare = [&](const char* theirs, const char* key, double value) {
      const double stored = file_.number(group + theirs).value_or(value);
      if (std::abs(stored - value) > 1e-6 * value)
        warn(fmt::format("its {} had optimizer.{}={}, and goes on with {}", phase.name, key, stored, value));
    };
    compare("betas.0", "beta1", own.beta1);
    compare("betas.1", "beta2", own.beta2);
    compare("eps", "eps", own.eps);
    if (!follows_config) return;
    const std::string& member = stored_group.members.front();
    const auto named =
        std::ranges::find_if(own.groups, [&](const ParameterGroup& one) { return one.holds(member); });
    const ParameterGroup configured = named == own.groups.end() ? ParameterGroup() : *named;
    const bool is_exempt = std::ranges::all_of(phase.parameters->all(), [&](const Parameters::Entry& entry) {
      return entry.tensor.dim() < own.decay_min_axes ||
             std::ranges::count(stored_group.members, entry.name) == 0;
    });
    compare("weight_decay", "weight_decay",
            configured.weight_decay.value_or(is_exempt ? 0 : own.weight_decay));
    const auto rate_in = [&](std::int64_t step) {
      return own.lr * configured.lr_scale * (own.scale_by_ranks ? world_size_ : 1) *
             config_.schedule.factor(std::max<std::int64_t>(0, step), config_.steps);
    };
    // Trainers save the rate of their last step, or of their next.
    const auto [low, high] =
        std::minmax({rate_in(run_.step - 1), rate_in(run_.step), rate_in(run_.step + 1)});
    const double stored = file_.number(group + "lr").value_or(low);
    if (stored >= 0.99 * low && stored <= 1.01 * high) return;
    warn(fmt::format(
        "its {} had a learning rate of {:.4g}, and goes on with {:.4g}; check optimizer.lr, schedule "
        "and train.steps",
        phase.name, stored, rate_in(run_.step)));
  }

  const TrainConfig& config_;
  int world_size_;
  const Observer& observer_;
  WeightsFile file_;
  PytorchEma ema_;
  PytorchRun run_;
  std::set<std::string> warned_;
};

}  // namespace

PytorchRun load_pytorch_run(const TrainConfig& config, int world_size, const Recipe& recipe,
                            const Observer& observer) {
  return RunReader(config, world_size, observer).read(recipe);
}

}  // namespace shardwave
