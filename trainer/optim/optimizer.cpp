#include "shardwave/trainer/optim/optimizer.h"

#include <algorithm>
#include <cmath>

#include "shardwave/trainer/device/kernels/schedule_free.h"
#include "shardwave/trainer/device/launch.h"

namespace shardwave {
namespace {

using Tensors = std::vector<at::Tensor>;

/// The parameters that share a rate and a decay, by their places.
struct Group {
  double lr_scale = 1;
  double weight_decay = 0;
  std::vector<std::size_t> members;

  Tensors of(const Shares& shares) const {
    Tensors tensors;
    for (const std::size_t i : members) tensors.push_back(shares[i].values);
    return tensors;
  }
};

std::vector<Group> groups_of(const Shares& parameters, const OptimizerConfig& config) {
  std::vector<Group> groups;
  for (std::size_t i = 0; i < parameters.size(); ++i) {
    const TensorShare& share = parameters[i];
    if (share.values.numel() == 0) continue;
    Group wanted{.weight_decay = std::ssize(share.shape) < config.decay_min_axes ? 0 : config.weight_decay};
    const auto named = std::ranges::find_if(
        config.groups, [&](const ParameterGroup& group) { return group.holds(share.name); });
    if (named != config.groups.end()) {
      wanted.lr_scale = named->lr_scale;
      wanted.weight_decay = named->weight_decay.value_or(wanted.weight_decay);
    }
    const auto like = std::ranges::find_if(groups, [&](const Group& group) {
      return group.lr_scale == wanted.lr_scale && group.weight_decay == wanted.weight_decay;
    });
    (like == groups.end() ? groups.emplace_back(wanted) : *like).members.push_back(i);
  }
  return groups;
}

Shares zeros_for(const Shares& parameters, const char* suffix) {
  Shares zeros;
  for (const TensorShare& share : parameters)
    zeros.push_back(share.with(at::zeros_like(share.values), suffix));
  return zeros;
}

void append(Shares& shares, const Shares& more) { shares.insert(shares.end(), more.begin(), more.end()); }

/// On LibTorch's fused kernel.
class AdamW final : public Optimizer {
 public:
  AdamW(const Shares& parameters, const OptimizerConfig& config)
      : parameters_(parameters), config_(config), groups_(groups_of(parameters, config)) {}

  void update(double learning_rate, const at::Tensor& divisor, const at::Tensor& skips) override {
    const at::NoGradGuard no_grad;
    const at::Tensor step = at::full({}, updates_.item<double>() + 1, skips.options());
    for (const Group& group : groups_) {
      Tensors gradients = group.of(parameters_);
      for (at::Tensor& gradient : gradients) gradient = at::Tensor(gradient.grad());
      // The kernel divides as it reads, which saves a pass over memory.
      at::_fused_adamw_(group.of(parameters_), gradients, group.of(means_), group.of(mean_squares_), {},
                        Tensors(gradients.size(), step), learning_rate * group.lr_scale, config_.beta1,
                        config_.beta2, group.weight_decay, config_.eps, /*amsgrad=*/false, /*maximize=*/false,
                        divisor.defined() ? std::optional(divisor) : std::nullopt, skips);
    }
  }

  void confirm() override { updates_.add_(1); }

  Shares state() const override {
    Shares state{TensorShare::whole("step", updates_)};
    append(state, means_);
    append(state, mean_squares_);
    return state;
  }

  Shares results() const override { return parameters_; }

 private:
  Shares parameters_;
  OptimizerConfig config_;
  std::vector<Group> groups_;
  Shares means_ = zeros_for(parameters_, ".exp_avg");
  Shares mean_squares_ = zeros_for(parameters_, ".exp_avg_sq");
  /// On the host.
  at::Tensor updates_ = at::zeros({}, at::kLong);
};

/// Defazio et al., "The Road Less Scheduled". The parameters are y, between the raw iterate z and its average
/// x. They never change to x and back, which would round, so evaluating leaves no trace in training.
class ScheduleFreeAdamW final : public Optimizer {
 public:
  ScheduleFreeAdamW(const Shares& parameters, const OptimizerConfig& config)
      : parameters_(parameters), config_(config), groups_(groups_of(parameters, config)) {}

  void update(double learning_rate, const at::Tensor& divisor, const at::Tensor& skips) override {
    const at::NoGradGuard no_grad;
    const double count = updates_.item<double>() + 1;
    next_highest_rate_ = std::max(highest_rate_.item<double>(), learning_rate);
    const double weight =
        std::pow(count, config_.step_power) * std::pow(next_highest_rate_, config_.rate_power);
    next_weight_sum_ = weight_sum_.item<double>() + weight;
    const double share = next_weight_sum_ > 0 ? weight / next_weight_sum_ : 0;
    for (const Group& group : groups_) {
      const double rate = learning_rate * group.lr_scale;
      const Step step{.is_first = count == 1,
                      .correction = 1 - std::pow(config_.beta2, count),
                      .share = share,
                      .y_rate = rate * ((config_.beta1 * (1 - share)) - 1),
                      .z_rate = rate,
                      .divisor = divisor,
                      .skips = skips};
      if (skips.is_cuda()) {
        update_on_gpu(group, step);
      } else if (skips.item<float>() == 0) {
        update_on_host(group, step);
      }
    }
  }

  void confirm() override {
    updates_.add_(1);
    highest_rate_.fill_(next_highest_rate_);
    weight_sum_.fill_(next_weight_sum_);
  }

  Shares state() const override {
    Shares state{TensorShare::whole("step", updates_), TensorShare::whole("lr_max", highest_rate_),
                 TensorShare::whole("weight_sum", weight_sum_)};
    for (const TensorShare& y : parameters_) state.push_back(y.with(y.values, ".y"));
    append(state, iterates_);
    append(state, mean_squares_);
    return state;
  }

  Shares results() const override {
    const at::NoGradGuard no_grad;
    const double towards_z = updates_.item<std::int64_t>() == 0 ? 0 : 1 - (1 / config_.beta1);
    Shares averages;
    for (std::size_t i = 0; i < parameters_.size(); ++i)
      averages.push_back(
          parameters_[i].with(at::lerp(parameters_[i].values, iterates_[i].values, towards_z)));
    return averages;
  }

 private:
  struct Step {
    bool is_first = false;
    double correction = 1;
    /// Of z in the new average.
    double share = 0;
    double y_rate = 0;
    double z_rate = 0;
    at::Tensor divisor;
    at::Tensor skips;
  };

  void update_on_host(const Group& group, const Step& step) const {
    for (const std::size_t i : group.members) {
      const at::Tensor& y = parameters_[i].values;
      const at::Tensor& z = iterates_[i].values;
      const at::Tensor& mean_square = mean_squares_[i].values;
      if (step.is_first) z.copy_(y);
      const at::Tensor direction = y.grad();
      if (step.divisor.defined()) direction.div_(step.divisor);
      mean_square.mul_(config_.beta2).addcmul_(direction, direction, 1 - config_.beta2);
      direction.div_((mean_square / step.correction).sqrt_().add_(config_.eps)).add_(y, group.weight_decay);
      y.lerp_(z, step.share).add_(direction, step.y_rate);
      z.sub_(direction, step.z_rate);
    }
  }

  void update_on_gpu(const Group& group, const Step& step) const {
    using Kernel = kernels::ScheduleFreeUpdate;
    const Kernel::Factors factors{.beta2 = static_cast<float>(config_.beta2),
                                  .new_share = static_cast<float>(1 - config_.beta2),
                                  .correction = static_cast<float>(step.correction),
                                  .eps = static_cast<float>(config_.eps),
                                  .weight_decay = static_cast<float>(group.weight_decay),
                                  .towards_z = static_cast<float>(step.share),
                                  .y_rate = static_cast<float>(step.y_rate),
                                  .z_rate = static_cast<float>(step.z_rate),
                                  .is_first = step.is_first};
    for (auto member = group.members.begin(); member != group.members.end();) {
      Kernel kernel{.factors = factors, .skips = step.skips.const_data_ptr<float>()};
      Tensors reads{step.skips};
      Tensors writes;
      if (step.divisor.defined()) kernel.divisor = reads.emplace_back(step.divisor).const_data_ptr<float>();
      for (; member != group.members.end() && kernel.count < Kernel::kMostTensors; ++member) {
        const at::Tensor& y = parameters_[*member].values;
        kernel.add({.y = writes.emplace_back(y).data_ptr<float>(),
                    .z = writes.emplace_back(iterates_[*member].values).data_ptr<float>(),
                    .mean_square = writes.emplace_back(mean_squares_[*member].values).data_ptr<float>(),
                    .gradient = reads.emplace_back(y.grad()).const_data_ptr<float>(),
                    .values = y.numel()});
      }
      launch(kernel, reads, writes);
    }
  }

  Shares parameters_;
  OptimizerConfig config_;
  std::vector<Group> groups_;
  Shares iterates_ = zeros_for(parameters_, ".z");
  Shares mean_squares_ = zeros_for(parameters_, ".exp_avg_sq");
  /// These are on the host.
  at::Tensor updates_ = at::zeros({}, at::kLong);
  at::Tensor highest_rate_ = at::zeros({}, at::kDouble);
  at::Tensor weight_sum_ = at::zeros({}, at::kDouble);
  double next_highest_rate_ = 0;
  double next_weight_sum_ = 0;
};

}  // namespace

std::unique_ptr<Optimizer> Optimizer::make(const Shares& parameters, const OptimizerConfig& config) {
  if (config.kind == OptimizerConfig::Kind::kAdamW) return std::make_unique<AdamW>(parameters, config);
  return std::make_unique<ScheduleFreeAdamW>(parameters, config);
}

}  // namespace shardwave
