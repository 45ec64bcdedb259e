#include "shardwave/trainer/distributed/sharded.h"

#include <torch/csrc/autograd/function_hook.h>
#include <torch/csrc/autograd/variable.h>

#include <algorithm>
#include <array>
#include <deque>
#include <optional>
#include <utility>

#include "shardwave/trainer/distributed/flat_unit.h"

namespace shardwave {
namespace {

class GradientHook final : public torch::autograd::PostAccumulateGradHook {
 public:
  explicit GradientHook(std::function<void(const at::Tensor&)> take) : take_(std::move(take)) {}

  void operator()(const at::Tensor& parameter) override {
    take_(std::exchange(parameter.mutable_grad(), at::Tensor()));
  }

 private:
  std::function<void(const at::Tensor&)> take_;
};

/// Autocast rounds the weight of a linear layer or a convolution anyway. Gains and biases keep all their
/// bits.
bool is_matrix(const TensorShare& share) {
  return share.shape.size() >= 2 && (share.name.ends_with("weight") || share.name.ends_with("weight_v"));
}

/// A unit for each Block, and a last one, which is always resident, for the other parameters.
class Sharded final : public Placement {
 public:
  Sharded(const Parameters& parameters, bool shards_weights, at::ScalarType autocast, const Team& team)
      : team_(team), shares_(whole_shares(parameters)) {
    std::vector<bool> is_placed(shares_.size());
    for (const auto& block : parameters.blocks()) {
      std::vector<std::size_t> members;
      for (std::size_t i = 0; i < shares_.size(); ++i) {
        if (!block->holds(shares_[i].name)) continue;
        members.push_back(i);
        is_placed[i] = true;
      }
      if (members.empty()) continue;
      const std::size_t unit = block_count_++;
      add_unit(members, !shards_weights, autocast);
      if (!shards_weights) continue;
      block->gather = [this, unit](Direction direction) { gather(unit, direction); };
      block->release = [this, unit] {
        if (!is_whole_) units_[unit].release();
      };
    }
    std::vector<std::size_t> rest;
    for (std::size_t i = 0; i < shares_.size(); ++i) {
      if (!is_placed[i]) rest.push_back(i);
    }
    if (!rest.empty()) add_unit(rest, /*is_resident=*/true, at::kFloat);
  }

  const Shares& shares() const override { return shares_; }

  void backward(const at::Tensor& loss, double weight, bool /*is_last*/) override {
    for (FlatUnit& unit : units_) unit.begin_pass();
    // As under DDP, so that a loss scale overflows at the same step.
    (loss * (weight * team_.ranks().world_size)).backward();
    for (std::size_t unit = 0; unit < units_.size(); ++unit) {
      if (!units_[unit].has_reduced()) reduce(unit);
    }
    finish_reduce();
  }

  at::Tensor gradient_norm() const override {
    const at::Tensor square = own_gradient_norm(shares_).square();
    team_.sum(square);
    return square.sqrt();
  }

  void publish() override {
    check_same_calls();
    drop_gathered_ahead();
    for (FlatUnit& unit : units_) unit.drop_gradients();
    for (FlatUnit& unit : units_) {
      if (unit.is_resident()) unit.start_gather();
    }
    for (FlatUnit& unit : units_) unit.finish_gather();
    peak_bytes_ = 0;
  }

  void hold_whole(const std::function<void()>& work) override {
    drop_gathered_ahead();
    for (FlatUnit& unit : units_) {
      if (!unit.is_resident()) unit.start_gather();
      unit.finish_gather();
    }
    is_whole_ = true;
    work();
    is_whole_ = false;
    for (FlatUnit& unit : units_) unit.release();
  }

  std::uint64_t peak_bytes() const override { return peak_bytes_; }

 private:
  /// The matrices of its products travel as `wire_type`.
  void add_unit(std::vector<std::size_t> places, bool is_resident, at::ScalarType wire_type) {
    const auto is_rounded = [&](std::size_t place) {
      return wire_type != at::kFloat && is_matrix(shares_[place]);
    };
    std::ranges::sort(places, {}, [&](std::size_t place) { return std::pair(is_rounded(place), place); });
    const FlatUnit::Wire wire{
        .type = wire_type,
        .exact_members = static_cast<std::size_t>(std::ranges::count(places, false, is_rounded))};
    Shares members;
    for (const std::size_t place : places) members.push_back(shares_[place]);
    const std::size_t unit = units_.size();
    units_.emplace_back(members, is_resident, wire, team_);
    for (std::size_t i = 0; i < places.size(); ++i) {
      shares_[places[i]] = units_.back().shares()[i];
      torch::autograd::impl::set_post_acc_grad_hooks(
          members[i].values, std::make_unique<GradientHook>([this, unit, i](const at::Tensor& gradient) {
            collect(unit, i, gradient);
          }));
    }
  }

  /// The neighbour that should come next travels while this one computes.
  void gather(std::size_t unit, Direction direction) {
    if (is_whole_) return;
    calls_ = calls_.with("gather").with(unit);
    if (ahead_ != unit) {
      drop_gathered_ahead();
      units_[unit].start_gather();
    }
    const std::size_t next = direction == Direction::kForward ? unit + 1 : unit - 1;
    ahead_ = next < block_count_ ? std::optional(next) : std::nullopt;
    if (ahead_) units_[next].start_gather();
    units_[unit].finish_gather();
    note_memory(0);
  }

  void drop_gathered_ahead() {
    if (ahead_) units_[*ahead_].release();
    ahead_.reset();
  }

  void collect(std::size_t unit, std::size_t member, const at::Tensor& gradient) {
    const bool is_complete = units_[unit].collect(member, gradient);
    // Autograd may hold all of a block's gradients before it hands over the first.
    note_memory(unit < block_count_ ? units_[unit].whole_bytes() : gradient.nbytes());
    // When the other parameters are done may depend on the data, so they wait for the end of the pass.
    if (is_complete && unit < block_count_) reduce(unit);
  }

  /// One at a time travels while the backward pass goes on.
  void reduce(std::size_t unit) {
    calls_ = calls_.with("reduce").with(unit);
    finish_reduce();
    units_[unit].start_reduce();
    reducing_ = unit;
    note_memory(0);
  }

  void finish_reduce() {
    if (reducing_) units_[*reducing_].finish_reduce();
    reducing_.reset();
  }

  /// Ranks that had swapped two blocks of one size would go on with mixed-up weights.
  void check_same_calls() const {
    const double own = calls_.uniform();
    std::array extremes{own, -own};
    team_.max(extremes);
    TORCH_CHECK(extremes[0] == -extremes[1],
                "the recipe ran its blocks in different orders on different ranks, which only "
                "parallel.strategy=ddp allows");
  }

  void note_memory(std::uint64_t elsewhere) {
    for (const FlatUnit& unit : units_) elsewhere += unit.held_bytes();
    peak_bytes_ = std::max(peak_bytes_, elsewhere);
  }

  const Team& team_;
  Shares shares_;
  std::deque<FlatUnit> units_;
  std::size_t block_count_ = 0;
  std::optional<std::size_t> ahead_;
  std::optional<std::size_t> reducing_;
  bool is_whole_ = false;
  /// A hash of all collectives so far.
  RandomKey calls_{0};
  std::uint64_t peak_bytes_ = 0;
};

}  // namespace

std::unique_ptr<Placement> sharded_placement(const Parameters& parameters, bool shards_weights,
                                             at::ScalarType autocast, const Team& team) {
  return std::make_unique<Sharded>(parameters, shards_weights, autocast, team);
}

}  // namespace shardwave
