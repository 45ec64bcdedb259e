#include "shardwave/trainer/nn/block.h"

#include <torch/csrc/autograd/autograd.h>
#include <torch/csrc/autograd/custom_function.h>

#include "shardwave/trainer/nn/precision.h"

namespace shardwave {
namespace {

using Tensors = std::vector<at::Tensor>;

/// While it lives, the block's parameters have their values.
class Gathered {
 public:
  Gathered(const BlockControl& control, Direction direction) : control_(control) {
    if (control.gather) control.gather(direction);
  }
  Gathered(const Gathered&) = delete;
  Gathered& operator=(const Gathered&) = delete;
  ~Gathered() {
    if (control_.release) control_.release();
  }

 private:
  const BlockControl& control_;
};

struct Call final : torch::CustomClassHolder {
  std::shared_ptr<BlockControl> control;
  Block::Function function;
  at::ScalarType autocast = Autocast::current();
  /// Cut off from the graph around the block.
  Tensors inputs;
  /// The inputs and parameters that need gradients.
  Tensors sources;
  /// With their graph, unless they are to be computed again.
  Tensors outputs;
};

/// One node for a whole call, so that its backward pass has a beginning and an end, and each parameter's
/// gradient reaches the outer graph once.
struct BlockNode : torch::autograd::Function<BlockNode> {
  static Tensors forward(torch::autograd::AutogradContext* context, const c10::intrusive_ptr<Call>& call,
                         at::TensorList /*tracked*/) {
    context->saved_data["call"] = c10::IValue::make_capsule(call);
    context->set_materialize_grads(false);
    const Gathered gathered(*call->control, Direction::kForward);
    const at::AutoGradMode keeps_graph(!call->control->recomputes);
    Tensors outputs = call->function(call->inputs);
    if (!call->control->recomputes) call->outputs = outputs;
    for (at::Tensor& output : outputs) output = output.detach();
    return outputs;
  }

  static Tensors backward(torch::autograd::AutogradContext* context, const Tensors& output_gradients) {
    const auto call = c10::static_intrusive_pointer_cast<Call>(context->saved_data.at("call").toCapsule());
    context->saved_data.clear();
    const Gathered gathered(*call->control, Direction::kBackward);
    if (call->control->recomputes) {
      const at::AutoGradMode with_graph(true);
      const Autocast as_before(call->autocast);
      call->outputs = call->function(call->inputs);
    }
    Tensors outputs;
    Tensors seeds;
    for (std::size_t i = 0; i < output_gradients.size(); ++i) {
      if (!output_gradients[i].defined() || !call->outputs[i].requires_grad()) continue;
      outputs.push_back(call->outputs[i]);
      seeds.push_back(output_gradients[i]);
    }
    Tensors gradients = outputs.empty()
                            ? Tensors(call->sources.size())
                            : torch::autograd::grad(outputs, call->sources, seeds, /*retain_graph=*/false,
                                                    /*create_graph=*/false, /*allow_unused=*/true);
    gradients.emplace(gradients.begin());  // For the argument `call`.
    return gradients;
  }
};

}  // namespace

Tensors Block::operator()(const Tensors& inputs, const Function& function) const {
  if (!control_->recomputes && !is_collective()) return function(inputs);
  const auto call = c10::make_intrusive<Call>();
  Tensors tracked;
  if (at::GradMode::is_enabled()) {
    call->inputs = inputs;
    for (at::Tensor& input : call->inputs) {
      if (!input.defined() || !input.requires_grad()) continue;
      tracked.push_back(input);
      input = call->sources.emplace_back(input.detach().requires_grad_());
    }
    for (const at::Tensor& parameter : control_->parameters) {
      if (parameter.requires_grad()) tracked.push_back(call->sources.emplace_back(parameter));
    }
  }
  if (tracked.empty()) {
    const Gathered gathered(*control_, Direction::kForward);
    return function(inputs);
  }
  call->control = control_;
  call->function = function;
  return BlockNode::apply(call, at::TensorList(tracked));
}

std::function<at::Tensor(const at::Tensor&)> as_block(const Scope& scope,
                                                      std::function<at::Tensor(const at::Tensor&)> layer) {
  const auto shared = std::make_shared<decltype(layer)>(std::move(layer));
  return [block = Block(scope), shared](const at::Tensor& x) {
    return block({x}, [shared](const Tensors& inputs) { return Tensors{(*shared)(inputs[0])}; })[0];
  };
}

}  // namespace shardwave
