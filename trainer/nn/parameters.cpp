#include "shardwave/trainer/nn/parameters.h"

#include <algorithm>
#include <span>

namespace shardwave {

Initializer constant(double value) {
  return [value](const at::Tensor& tensor, RandomKey) { tensor.fill_(value); };
}

Initializer uniform(double bound) {
  return [bound](const at::Tensor& tensor, RandomKey key) {
    const std::span values(tensor.data_ptr<float>(), static_cast<std::size_t>(tensor.numel()));
    for (std::size_t i = 0; i < values.size(); ++i)
      values[i] = static_cast<float>(bound * ((2 * key.with(i).uniform()) - 1));
  };
}

at::Tensor Parameters::declare(std::string name, at::IntArrayRef shape, Initializer initializer) {
  TORCH_CHECK(std::ranges::find(names_, name) == names_.end(), "two parameters are named ", name);
  names_.push_back(std::move(name));
  initializers_.push_back(std::move(initializer));
  return tensors_.emplace_back(at::empty(shape, at::kFloat).requires_grad_());
}

void Parameters::initialize(RandomKey key) const {
  const at::NoGradGuard no_grad;
  for (std::size_t i = 0; i < tensors_.size(); ++i) initializers_[i](tensors_[i], key.with(names_[i]));
}

void Parameters::set_trainable(bool trainable) const {
  for (const at::Tensor& tensor : tensors_) tensor.set_requires_grad(trainable);
}

std::int64_t Parameters::value_count() const {
  std::int64_t count = 0;
  for (const at::Tensor& tensor : tensors_) count += tensor.numel();
  return count;
}

Scope Scope::operator[](std::string_view name) const {
  Scope inner = *this;
  inner.prefix_.append(name).append(".");
  return inner;
}

at::Tensor Scope::declare(std::string_view name, at::IntArrayRef shape, Initializer initializer) const {
  return parameters_->declare(prefix_ + std::string(name), shape, std::move(initializer));
}

}  // namespace shardwave
