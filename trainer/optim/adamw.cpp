#include "shardwave/trainer/optim/adamw.h"

#include "shardwave/trainer/nn/arrays.h"

namespace shardwave {

AdamW::AdamW(const Parameters& parameters, const OptimizerConfig& config)
    : parameters_(parameters), config_(config) {
  for (const at::Tensor& parameter : parameters.tensors()) {
    means_.push_back(at::zeros_like(parameter));
    mean_squares_.push_back(at::zeros_like(parameter));
  }
}

std::vector<at::Tensor> AdamW::gradients() const {
  std::vector<at::Tensor> gradients;
  for (const at::Tensor& parameter : parameters_.tensors()) {
    TORCH_CHECK(parameter.grad().defined(), "the loss does not depend on ",
                parameters_.names()[gradients.size()]);
    gradients.push_back(parameter.grad());
  }
  return gradients;
}

double AdamW::gradient_norm() const {
  return at::stack(at::_foreach_norm(gradients())).to(at::kDouble).norm().item<double>();
}

void AdamW::update(double learning_rate, double gradient_norm) {
  const at::NoGradGuard no_grad;
  // The kernel divides the gradients by this as it reads them, which saves a pass over memory.
  std::optional<at::Tensor> excess;
  if (config_.grad_clip > 0 && gradient_norm > config_.grad_clip) {
    excess = at::scalar_tensor(gradient_norm / config_.grad_clip, at::kFloat);
  }
  const std::vector<at::Tensor> steps(means_.size(), updates_.add_(1).to(at::kFloat));
  at::_fused_adamw_(parameters_.tensors(), gradients(), means_, mean_squares_, {}, steps, learning_rate,
                    config_.beta1, config_.beta2, config_.weight_decay, config_.eps, /*amsgrad=*/false,
                    /*maximize=*/false, excess);
  for (const at::Tensor& parameter : parameters_.tensors()) parameter.mutable_grad().reset();
}

NamedArrays AdamW::state() const {
  NamedArrays arrays{{"step", array_of(updates_)}};
  for (std::size_t i = 0; i < means_.size(); ++i) {
    arrays.emplace(parameters_.names()[i] + ".exp_avg", array_of(means_[i]));
    arrays.emplace(parameters_.names()[i] + ".exp_avg_sq", array_of(mean_squares_[i]));
  }
  return arrays;
}

}  // namespace shardwave
