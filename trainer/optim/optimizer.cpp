#include "shardwave/trainer/optim/optimizer.h"

#include <algorithm>
#include <cmath>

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
    const double correction = 1 - std::pow(config_.beta2, count);
    // A skipped update runs too, with factors that leave each value as it is.
    const at::Tensor is_skipped = skips.to(at::kBool);
    const at::Tensor kept_of_squares = at::where(is_skipped, 1, at::full_like(skips, config_.beta2));
    const at::Tensor towards_z = (1 - skips) * share;
    for (const Group& group : groups_) {
      const double rate = learning_rate * group.lr_scale;
      for (const std::size_t i : group.members) {
        const at::Tensor& y = parameters_[i].values;
        const at::Tensor& z = iterates_[i].values;
        const at::Tensor& mean_square = mean_squares_[i].values;
        if (count == 1) z.copy_(y);
        const at::Tensor direction = y.grad();
        if (divisor.defined()) direction.div_(divisor);
        direction.masked_fill_(is_skipped, 0);
        mean_square.mul_(kept_of_squares).addcmul_(direction, direction, 1 - config_.beta2);
        direction.div_((mean_square / correction).sqrt_().add_(config_.eps))
            .add_(y, group.weight_decay)
            .masked_fill_(is_skipped, 0);
        y.lerp_(z, towards_z).add_(direction, rate * ((config_.beta1 * (1 - share)) - 1));
        z.sub_(direction, rate);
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
