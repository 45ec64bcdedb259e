#include "shardwave/trainer/optim/ema.h"

#include "shardwave/trainer/nn/stored.h"

namespace shardwave {

Ema::Ema(const Shares& parameters, EmaConfig config)
    : parameters_(filled_values(parameters)), config_(std::move(config)), averages_(config_.groups().size()) {
  for (Shares& average : averages_) {
    for (const TensorShare& share : parameters) average.push_back(share.with(at::empty_like(share.values)));
  }
}

void Ema::restart() {
  const at::NoGradGuard no_grad;
  for (const Shares& average : averages_) {
    if (!parameters_.empty()) at::_foreach_copy_(filled_values(average), parameters_);
  }
  count_ = 0;
}

void Ema::update(std::int64_t updates) {
  if (averages_.empty()) return;
  if (updates <= config_.start) {
    restart();
    return;
  }
  if (++count_ % config_.every != 0 || parameters_.empty()) return;
  const at::NoGradGuard no_grad;
  for (std::size_t i = 0; i < averages_.size(); ++i)
    at::_foreach_lerp_(filled_values(averages_[i]), parameters_, 1 - config_.kept_in(count_, i));
}

std::map<std::string, Shares> Ema::groups() const {
  std::map<std::string, Shares> groups;
  const std::vector<std::string> names = config_.groups();
  for (std::size_t i = 0; i < averages_.size(); ++i) groups[names[i]] = averages_[i];
  return groups;
}

void synthesize_ema(const std::vector<StoredAverage>& stored, const EmaProfile& target,
                    const Parameters& parameters) {
  const at::NoGradGuard no_grad;
  std::vector<double> among;
  std::vector<double> with_target;
  for (const StoredAverage& one : stored) {
    for (const StoredAverage& other : stored) among.push_back(overlap(one.profile, other.profile));
    with_target.push_back(overlap(one.profile, target));
  }
  const at::Tensor shares =
      at::linalg_solve(at::tensor(among).view({std::ssize(stored), -1}), at::tensor(with_target));

  // The shares have both signs and can be large, so the sums are in float64.
  std::vector<at::Tensor> sums;
  for (const at::Tensor& parameter : parameters.tensors())
    sums.push_back(at::zeros_like(parameter, at::kDouble));
  for (std::size_t i = 0; i < stored.size(); ++i) {
    SafetensorsFile::joined(stored[i].files).fill(arrays_of(parameters));
    const auto share = shares[static_cast<std::int64_t>(i)].item<double>();
    for (std::size_t k = 0; k < sums.size(); ++k) sums[k].add_(parameters.tensors()[k], share);
  }
  for (std::size_t k = 0; k < sums.size(); ++k) parameters.tensors()[k].copy_(sums[k]);
}

}  // namespace shardwave
