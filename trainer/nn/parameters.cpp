#include "shardwave/trainer/nn/parameters.h"

#include <algorithm>
#include <cmath>
#include <span>

namespace shardwave {
namespace {

template <class Draw>
Initializer drawing(Draw draw) {
  return [draw](const at::Tensor& tensor, RandomKey key) {
    const std::span values(tensor.data_ptr<float>(), static_cast<std::size_t>(tensor.numel()));
    for (std::size_t i = 0; i < values.size(); ++i) values[i] = static_cast<float>(draw(key.with(i)));
  };
}

}  // namespace

Initializer constant(double value) {
  return [value](const at::Tensor& tensor, RandomKey) { tensor.fill_(value); };
}

Initializer uniform(double bound) {
  return drawing([bound](RandomKey key) { return bound * ((2 * key.uniform()) - 1); });
}

Initializer normal(double deviation) {
  return drawing([deviation](RandomKey key) { return deviation * key.normal(); });
}

Initializer xavier_uniform() {
  return [](const at::Tensor& tensor, RandomKey key) {
    const std::int64_t fans = tensor.size(0) + (tensor.numel() / tensor.size(0));
    uniform(std::sqrt(6 / static_cast<double>(fans)))(tensor, key);
  };
}

double default_bound(at::IntArrayRef weight_shape) {
  return 1 / std::sqrt(static_cast<double>(c10::multiply_integers(weight_shape.slice(1))));
}

at::Tensor Parameters::declare(std::string name, at::IntArrayRef shape, Initializer initializer) {
  names_.push_back(name);
  tensors_.push_back(declare_frozen(std::move(name), shape, std::move(initializer)).requires_grad_());
  all_.back().is_trained = true;
  for (const auto& block : blocks_) {
    if (block->holds(names_.back())) block->parameters.push_back(tensors_.back());
  }
  return tensors_.back();
}

std::shared_ptr<BlockControl> Parameters::declare_block(std::string prefix) {
  const auto block = std::make_shared<BlockControl>(BlockControl{.prefix = std::move(prefix)});
  for (const auto& other : blocks_) {
    TORCH_CHECK(!other->holds(block->prefix) && !block->holds(other->prefix), "the blocks '", other->prefix,
                "' and '", block->prefix, "' overlap");
  }
  for (std::size_t i = 0; i < names_.size(); ++i) {
    if (block->holds(names_[i])) block->parameters.push_back(tensors_[i]);
  }
  return blocks_.emplace_back(block);
}

at::Tensor Parameters::declare_frozen(std::string name, at::IntArrayRef shape, Initializer initializer) {
  TORCH_CHECK(std::ranges::find(all_, name, &Entry::name) == all_.end(), "two parameters are named ", name);
  all_.push_back({.name = std::move(name),
                  .tensor = at::empty(shape, at::kFloat),
                  .initializer = std::move(initializer)});
  return all_.back().tensor;
}

void Parameters::initialize(RandomKey key) const {
  const at::NoGradGuard no_grad;
  for (const Entry& entry : all_) entry.initializer(entry.tensor, key.with(entry.name));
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

Scope Scope::frozen() const {
  Scope same = *this;
  same.frozen_ = true;
  return same;
}

Scope Scope::scaled(double factor) const {
  Scope same = *this;
  same.factor_ *= factor;
  return same;
}

at::Tensor Scope::declare(std::string_view name, at::IntArrayRef shape, Initializer initializer) const {
  if (factor_ != 1) {
    initializer = [factor = factor_, unscaled = std::move(initializer)](const at::Tensor& tensor,
                                                                        RandomKey key) {
      unscaled(tensor, key);
      tensor.mul_(factor);
    };
  }
  std::string full_name = prefix_ + std::string(name);
  return frozen_ ? parameters_->declare_frozen(std::move(full_name), shape, std::move(initializer))
                 : parameters_->declare(std::move(full_name), shape, std::move(initializer));
}

}  // namespace shardwave
