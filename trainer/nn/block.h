#pragma once

#include <functional>
#include <memory>
#include <vector>

#include "shardwave/trainer/nn/parameters.h"

namespace shardwave {

/// The parameters below one scope, which are used only within this object's calls. It is the unit in which
/// sharded training gathers weights and sends gradients, and whose activations can be computed again in place
/// of being kept. Blocks do not nest, and are best declared in the order of their use.
class Block {
 public:
  using Function = std::function<std::vector<at::Tensor>(const std::vector<at::Tensor>&)>;

  explicit Block(const Scope& scope) : control_(scope.declare_block()) {}

  /// Returns `function(inputs)`. Every tensor with a gradient, but for the parameters, must come through
  /// `inputs`, of which some may be undefined. The function may run again in the backward pass, so it must
  /// give the same values then, and refer to nothing that dies before the recipe.
  std::vector<at::Tensor> operator()(const std::vector<at::Tensor>& inputs, const Function& function) const;

  /// If so, a call is a collective: each rank must make the same calls for a batch, whatever its items.
  bool is_collective() const { return static_cast<bool>(control_->gather); }

 private:
  std::shared_ptr<BlockControl> control_;
};

/// `layer`, whose parameters are those below `scope`, as a Block.
std::function<at::Tensor(const at::Tensor&)> as_block(const Scope& scope,
                                                      std::function<at::Tensor(const at::Tensor&)> layer);

}  // namespace shardwave
