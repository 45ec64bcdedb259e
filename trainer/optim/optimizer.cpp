#include "shardwave/trainer/optim/optimizer.h"

#include <algorithm>
#include <cmath>
#include <map>

#include "shardwave/trainer/nn/arrays.h"

namespace shardwave {
namespace {

using Tensors = std::vector<at::Tensor>;

/// The parameters that share a rate and a decay, with two tensors of state for each.
struct Group {
  double lr_scale = 1;
  double weight_decay = 0;
  std::vector<std::string> names;
  Tensors parameters;
  /// AdamW's mean gradient, or the raw iterate of schedule-free AdamW.
  Tensors firsts;
  Tensors mean_squares;

  Tensors gradients() const {
    Tensors gradients;
    for (const at::Tensor& parameter : parameters) gradients.push_back(parameter.grad());
    return gradients;
  }
};

std::vector<Group> groups_of(const Parameters& parameters, const OptimizerConfig& config) {
  std::vector<Group> groups;
  for (std::size_t i = 0; i < parameters.names().size(); ++i) {
    const std::string& name = parameters.names()[i];
    const at::Tensor& tensor = parameters.tensors()[i];
    Group wanted{.weight_decay = tensor.dim() < config.decay_min_axes ? 0 : config.weight_decay};
    const auto named =
        std::ranges::find_if(config.groups, [&](const ParameterGroup& group) { return group.holds(name); });
    if (named != config.groups.end()) {
      wanted.lr_scale = named->lr_scale;
      wanted.weight_decay = named->weight_decay.value_or(wanted.weight_decay);
    }
    const auto like = std::ranges::find_if(groups, [&](const Group& group) {
      return group.lr_scale == wanted.lr_scale && group.weight_decay == wanted.weight_decay;
    });
    Group& group = like == groups.end() ? groups.emplace_back(wanted) : *like;
    group.names.push_back(name);
    group.parameters.push_back(tensor);
    group.firsts.push_back(at::zeros_like(tensor));
    group.mean_squares.push_back(at::zeros_like(tensor));
  }
  return groups;
}

void add_views(NamedArrays& arrays, const std::vector<Group>& groups, Tensors Group::* member,
               const char* suffix) {
  for (const Group& group : groups) {
    for (std::size_t i = 0; i < group.names.size(); ++i)
      arrays.emplace(group.names[i] + suffix, array_of((group.*member)[i]));
  }
}

/// On LibTorch's fused kernel.
class AdamW final : public Optimizer {
 public:
  AdamW(const Parameters& parameters, const OptimizerConfig& config)
      : parameters_(parameters), config_(config), groups_(groups_of(parameters, config)) {}

  void update(double learning_rate, double divisor) override {
    const at::NoGradGuard no_grad;
    const at::Tensor step = updates_.add_(1).to(at::kFloat);
    // The kernel divides as it reads, which saves a pass over memory.
    const auto scale = divisor == 1 ? std::nullopt : std::optional(at::scalar_tensor(divisor, at::kFloat));
    for (const Group& group : groups_) {
      at::_fused_adamw_(group.parameters, group.gradients(), group.firsts, group.mean_squares, {},
                        Tensors(group.names.size(), step), learning_rate * group.lr_scale, config_.beta1,
                        config_.beta2, group.weight_decay, config_.eps, /*amsgrad=*/false, /*maximize=*/false,
                        scale);
    }
  }

  NamedArrays state() const override {
    NamedArrays arrays{{"step", array_of(updates_)}};
    add_views(arrays, groups_, &Group::firsts, ".exp_avg");
    add_views(arrays, groups_, &Group::mean_squares, ".exp_avg_sq");
    return arrays;
  }

  Tensors results() const override { return parameters_.tensors(); }

 private:
  const Parameters& parameters_;
  OptimizerConfig config_;
  std::vector<Group> groups_;
  at::Tensor updates_ = at::zeros({}, at::kLong);
};

/// Defazio et al., "The Road Less Scheduled". The parameters are y, between the raw iterate z and its average
/// x. They never change to x and back, which would round, so evaluating leaves no trace in training.
class ScheduleFreeAdamW final : public Optimizer {
 public:
  ScheduleFreeAdamW(const Parameters& parameters, const OptimizerConfig& config)
      : parameters_(parameters), config_(config), groups_(groups_of(parameters, config)) {}

  void update(double learning_rate, double divisor) override {
    const at::NoGradGuard no_grad;
    const auto count = updates_.add_(1).item<double>();
    const auto highest = highest_rate_.clamp_min_(learning_rate).item<double>();
    const double weight = std::pow(count, config_.step_power) * std::pow(highest, config_.rate_power);
    const auto sum = weight_sum_.add_(weight).item<double>();
    const double share = sum > 0 ? weight / sum : 0;
    const double correction = 1 - std::pow(config_.beta2, count);
    for (const Group& group : groups_) {
      const double rate = learning_rate * group.lr_scale;
      for (std::size_t i = 0; i < group.names.size(); ++i) {
        const at::Tensor& y = group.parameters[i];
        const at::Tensor& z = group.firsts[i];
        if (count == 1) z.copy_(y);
        const at::Tensor direction = y.grad().div_(divisor);
        group.mean_squares[i].mul_(config_.beta2).addcmul_(direction, direction, 1 - config_.beta2);
        direction.div_((group.mean_squares[i] / correction).sqrt_().add_(config_.eps))
            .add_(y, group.weight_decay);
        y.lerp_(z, share).add_(direction, rate * ((config_.beta1 * (1 - share)) - 1));
        z.sub_(direction, rate);
      }
    }
  }

  NamedArrays state() const override {
    NamedArrays arrays{{"step", array_of(updates_)},
                       {"lr_max", array_of(highest_rate_)},
                       {"weight_sum", array_of(weight_sum_)}};
    add_views(arrays, groups_, &Group::parameters, ".y");
    add_views(arrays, groups_, &Group::firsts, ".z");
    add_views(arrays, groups_, &Group::mean_squares, ".exp_avg_sq");
    return arrays;
  }

  Tensors results() const override {
    const at::NoGradGuard no_grad;
    const double towards_z = updates_.item<std::int64_t>() == 0 ? 0 : 1 - (1 / config_.beta1);
    std::map<std::string, at::Tensor> averages;
    for (const Group& group : groups_) {
      for (std::size_t i = 0; i < group.names.size(); ++i)
        averages[group.names[i]] = at::lerp(group.parameters[i], group.firsts[i], towards_z);
    }
    Tensors ordered;
    for (const std::string& name : parameters_.names()) ordered.push_back(averages.at(name));
    return ordered;
  }

 private:
  const Parameters& parameters_;
  OptimizerConfig config_;
  std::vector<Group> groups_;
  at::Tensor updates_ = at::zeros({}, at::kLong);
  at::Tensor highest_rate_ = at::zeros({}, at::kDouble);
  at::Tensor weight_sum_ = at::zeros({}, at::kDouble);
};

}  // namespace

std::unique_ptr<Optimizer> Optimizer::make(const Parameters& parameters, const OptimizerConfig& config) {
  if (config.kind == OptimizerConfig::Kind::kAdamW) return std::make_unique<AdamW>(parameters, config);
  return std::make_unique<ScheduleFreeAdamW>(parameters, config);
}

double gradient_norm(const Parameters& parameters) {
  Tensors gradients;
  for (const at::Tensor& parameter : parameters.tensors()) {
    TORCH_CHECK(parameter.grad().defined(), "the loss does not depend on ",
                parameters.names()[gradients.size()]);
    gradients.push_back(parameter.grad());
  }
  return at::stack(at::_foreach_norm(gradients)).to(at::kDouble).norm().item<double>();
}

void clear_gradients(const Parameters& parameters) {
  for (const at::Tensor& parameter : parameters.tensors()) parameter.mutable_grad().reset();
}

}  // namespace shardwave
