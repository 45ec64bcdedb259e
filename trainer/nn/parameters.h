#pragma once

#include <cstdint>
#include <functional>
#include <memory>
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
Initializer normal(double deviation);
/// Takes the tensor for a matrix whose rows are its slices along the first axis.
Initializer xavier_uniform();
/// The bound with which PyTorch's layers start: the reciprocal root of the size of one such slice.
double default_bound(at::IntArrayRef weight_shape);

enum class Direction : std::uint8_t { kForward, kBackward };

/// What the loop wants done at the calls of one Block (block.h).
struct BlockControl {
  std::string prefix;
  /// The trained ones.
  std::vector<at::Tensor> parameters;
  bool recomputes = false;
  /// Set where the parameters have values only between these two calls.
  std::function<void(Direction)> gather;
  std::function<void()> release;

  bool holds(std::string_view name) const { return name.starts_with(prefix); }
};

/// The tensors of one network, in the order in which they were declared. Declaring one does not touch its
/// memory, so even a large network is built at once when it is only to be counted or loaded.
class Parameters {
 public:
  struct Entry {
    std::string name;
    at::Tensor tensor;
    Initializer initializer;
    bool is_trained = false;
  };

  at::Tensor declare(std::string name, at::IntArrayRef shape, Initializer initializer);
  /// Saved and loaded with the others, but neither trained nor counted.
  at::Tensor declare_frozen(std::string name, at::IntArrayRef shape, Initializer initializer);
  /// Of the parameters whose names start with `prefix`, whenever they are declared.
  std::shared_ptr<BlockControl> declare_block(std::string prefix);

  /// Each tensor's values depend on `key` and its name alone.
  void initialize(RandomKey key) const;
  void set_trainable(bool trainable) const;

  /// These three leave out what is frozen.
  const std::vector<std::string>& names() const { return names_; }
  const std::vector<at::Tensor>& tensors() const { return tensors_; }
  std::int64_t value_count() const;

  const std::vector<Entry>& all() const { return all_; }
  const std::vector<std::shared_ptr<BlockControl>>& blocks() const { return blocks_; }

 private:
  std::vector<Entry> all_;
  std::vector<std::string> names_;
  std::vector<at::Tensor> tensors_;
  std::vector<std::shared_ptr<BlockControl>> blocks_;
};

/// Where a layer declares its parameters: scope["block"][2].declare("alpha", ...) names one "block.2.alpha".
class Scope {
 public:
  explicit Scope(Parameters& parameters) : parameters_(&parameters) {}

  Scope operator[](std::string_view name) const;
  Scope operator[](std::size_t index) const { return (*this)[std::to_string(index)]; }
  /// The same place, where all that is declared is frozen.
  Scope frozen() const;
  /// The same place, where all first values are multiplied by `factor`.
  Scope scaled(double factor) const;

  at::Tensor declare(std::string_view name, at::IntArrayRef shape, Initializer initializer) const;
  std::shared_ptr<BlockControl> declare_block() const { return parameters_->declare_block(prefix_); }

 private:
  Parameters* parameters_;
  std::string prefix_;
  bool frozen_ = false;
  double factor_ = 1;
};

}  // namespace shardwave
