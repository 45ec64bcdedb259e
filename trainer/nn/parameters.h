#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "shardwave/dataio/core/random.h"
#include "shardwave/trainer/nn/aten.h"

namespace shardwave {

/// Writes a parameter's first values.
using Initializer = std::function<void(const at::Tensor&, RandomKey)>;

Initializer constant(double value);
/// Between -bound and bound.
Initializer uniform(double bound);

/// The trainable tensors of one network, in the order in which they were declared. Declaring one does not
/// touch its memory, so even a large network is built at once when it is only to be counted or loaded.
class Parameters {
 public:
  at::Tensor declare(std::string name, at::IntArrayRef shape, Initializer initializer);

  /// Each tensor's values depend on `key` and its name alone.
  void initialize(RandomKey key) const;
  void set_trainable(bool trainable) const;

  const std::vector<std::string>& names() const { return names_; }
  const std::vector<at::Tensor>& tensors() const { return tensors_; }
  std::int64_t value_count() const;

 private:
  std::vector<std::string> names_;
  std::vector<at::Tensor> tensors_;
  std::vector<Initializer> initializers_;
};

/// Where a layer declares its parameters: scope["block"][2].declare("alpha", ...) names one "block.2.alpha".
class Scope {
 public:
  explicit Scope(Parameters& parameters) : parameters_(&parameters) {}

  Scope operator[](std::string_view name) const;
  Scope operator[](std::size_t index) const { return (*this)[std::to_string(index)]; }

  at::Tensor declare(std::string_view name, at::IntArrayRef shape, Initializer initializer) const;

 private:
  Parameters* parameters_;
  std::string prefix_;
};

}  // namespace shardwave
