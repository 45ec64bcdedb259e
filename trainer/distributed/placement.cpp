#include "shardwave/trainer/distributed/placement.h"

#include "shardwave/trainer/config/train_config.h"
#include "shardwave/trainer/device/device.h"
#include "shardwave/trainer/distributed/sharded.h"
#include "shardwave/trainer/nn/precision.h"

namespace shardwave {
namespace {

/// Each rank has everything.
class Replicated final : public Placement {
 public:
  Replicated(const Parameters& parameters, const Team& team)
      : shares_(whole_shares(parameters)),
        averager_(team.averager_for(parameters)),
        world_size_(team.ranks().world_size) {}

  const Shares& shares() const override { return shares_; }

  void backward(const at::Tensor& loss, double weight, bool is_last) override {
    const at::Tensor weighted = loss * (weight * world_size_);  // The average is then the sum.
    if (is_last) {
      averager_->backward(weighted);
    } else {
      averager_->accumulate(weighted);
    }
  }

  at::Tensor gradient_norm() const override { return own_gradient_norm(shares_); }

  void publish() override {
    for (const TensorShare& share : shares_) share.values.mutable_grad().reset();
  }

  void hold_whole(const std::function<void()>& work) override { work(); }

  std::uint64_t peak_bytes() const override {
    std::uint64_t bytes = 0;
    for (const TensorShare& share : shares_) bytes += share.values.nbytes() + share.values.grad().nbytes();
    return bytes;
  }

 private:
  Shares shares_;
  std::unique_ptr<GradientAverager> averager_;
  int world_size_;
};

}  // namespace

std::unique_ptr<Placement> Placement::make(const Parameters& parameters, const TrainConfig& config,
                                           const Team& team) {
  for (const auto& block : parameters.blocks()) block->recomputes = config.activation_checkpointing;
  const bool shards = is_sharded(config, team);
  for (const Parameters::Entry& entry : parameters.all()) {
    if (!(shards && entry.is_trained) && entry.tensor.device() != model_device())
      entry.tensor.set_data(at::empty(entry.tensor.sizes(), entry.tensor.options().device(model_device())));
  }
  if (shards)
    return sharded_placement(parameters, config.strategy == Strategy::kFullShard,
                             scalar_type_of(config.precision), team);
  return std::make_unique<Replicated>(parameters, team);
}

bool is_sharded(const TrainConfig& config, const Team& team) {
  return config.strategy != Strategy::kDdp && team.is_group();
}

at::Tensor own_gradient_norm(const Shares& shares) {
  std::vector<at::Tensor> gradients;
  for (const TensorShare& share : shares) {
    if (share.values.numel() == 0) continue;
    TORCH_CHECK(share.values.grad().defined(), "the loss does not depend on ", share.name);
    gradients.push_back(share.values.grad());
  }
  if (gradients.empty()) return at::zeros({}, at::device(model_device()).dtype(at::kDouble));
  return at::stack(at::_foreach_norm(gradients)).to(at::kDouble).norm();
}

}  // namespace shardwave
