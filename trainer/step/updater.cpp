#include "shardwave/trainer/step/updater.h"

#include <ATen/record_function.h>
#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <numeric>
#include <utility>

#include "shardwave/trainer/nn/precision.h"
#include "shardwave/trainer/step/learner.h"

namespace shardwave {
namespace {

std::string remedy_for_divergence(const TrainConfig& config, std::int64_t first, std::int64_t end) {
  std::string instead = fmt::format("train.steps={}", first);
  if (end < config.steps) {
    // With the earlier ranges, which no checkpoint may have recorded yet.
    std::vector<std::int64_t> ranges = config.order_changes.skip_steps;
    for (const std::int64_t edge : {first, end}) {
      if (std::erase(ranges, edge) == 0) ranges.push_back(edge);
    }
    std::ranges::sort(ranges);
    instead = "data.skip_steps=" + to_text(ranges);
  }
  return fmt::format("lower the learning rates{}, and run again, which resumes from the last checkpoint",
                     first > 0 ? " or set " + instead : "");
}

/// `term` is a ratio(), or a mean over `count` of something.
at::Tensor sum_and_count(const at::Tensor& term, double count) {
  at::Tensor value = to_device(term.detach()).to(at::kDouble);
  if (value.numel() == 2) return value;
  if (count <= 0) return value.new_zeros({2});
  return at::constant_pad_nd(value.reshape({1}) * count, {0, 1}, count);
}

}  // namespace

Updater::Updater(Phase phase, bool is_last, const TrainConfig& config, const Team& team,
                 const Observer& observer)
    : phase_(std::move(phase)),
      is_last_(is_last),
      config_(config),
      team_(team),
      observer_(observer),
      placement_(Placement::make(*phase_.parameters, config, team)),
      optimizer_(Optimizer::make(placement_->shares(), phase_.optimizer)),
      ema_(placement_->shares(), is_last ? config.ema : EmaConfig()),
      scale_{.value = scales_loss() ? config.first_loss_scale : 1} {
  // Schedule-free AdamW lists the weights themselves too.
  for (const TensorShare& share : optimizer_->state()) {
    if (!share.name.ends_with(".y")) optimizer_bytes_ += share.values.nbytes();
  }
}

Noise Updater::noise_for(const Batch& piece) const {
  const RandomKey key =
      RandomKey(config_.seed).with("train").with(static_cast<std::uint64_t>(piece.step)).with(phase_.name);
  return {key, piece.first_slot, piece.global_size};
}

NamedTensors Updater::backpropagate(const Passes& passes, const std::function<Loss(const Batch&)>& loss_of,
                                    Metrics& figures) {
  std::vector<double> counts;
  counts.reserve(passes.count);
  for (const Batch& piece : passes.pieces)
    counts.push_back(phase_.count ? phase_.count(piece, noise_for(piece)) : static_cast<double>(piece.size));
  counts.resize(passes.count);
  std::array global_count{static_cast<double>(passes.piece(0).global_size)};
  if (phase_.count) {
    global_count = {std::accumulate(counts.begin(), counts.end(), 0.0)};
    team_.sum(global_count);
  }

  NamedTensors terms;
  for (std::size_t i = 0; i < passes.count; ++i) {
    Loss loss;
    {
      RECORD_USER_SCOPE("forward");
      const Autocast autocast(scalar_type_of(config_.precision));
      loss = loss_of(passes.piece(i));
    }
    settle(figures);  // As late as can be: the backward pass needs the loss scale.
    RECORD_USER_SCOPE("backward");
    const double share = counts[i] > 0 ? counts[i] / global_count[0] : 0;
    placement_->backward(widened(loss.total), share * scale_.value, i + 1 == passes.count);
    if (i >= passes.pieces.size()) continue;
    if (is_last_) loss.terms["loss"] = loss.total;
    for (const auto& [name, term] : loss.terms) {
      at::Tensor& total = terms[name];
      total = total.defined() ? total + sum_and_count(term, counts[i]) : sum_and_count(term, counts[i]);
    }
  }
  return terms;
}

std::uint64_t Updater::update(const Passes& passes, const std::function<Loss(const Batch&)>& loss_of,
                              Metrics& figures) {
  const NamedTensors terms = backpropagate(passes, loss_of, figures);
  RECORD_USER_SCOPE("update");
  const OptimizerConfig& settings = phase_.optimizer;
  // All ranks find the same norm, and so decide alike.
  const at::Tensor norm = placement_->gradient_norm() / scale_.value;
  std::vector<std::string> names;
  std::vector<at::Tensor> parts{norm.new_zeros({1})};
  for (const auto& [name, term] : terms) {
    names.push_back(name);
    parts.push_back(term);
  }
  const at::Tensor results = at::cat(parts);
  team_.sum(results);
  results[0].copy_(norm);
  const double rate = settings.lr * config_.schedule.factor(updates_, config_.steps) *
                      (settings.scale_by_ranks ? team_.ranks().world_size : 1);
  queued_.emplace(Queued{.step = passes.piece(0).step,
                         .rate = rate,
                         .term_names = std::move(names),
                         .results = Readback(results)});

  at::Tensor divisor;
  if (settings.grad_clip > 0) {
    divisor = ((norm / settings.grad_clip).clamp_min(1) * scale_.value).to(at::kFloat);
  } else if (scale_.value != 1) {
    divisor = at::full({}, scale_.value, norm.options().dtype(at::kFloat));
  }
  optimizer_->update(rate, divisor, norm.isfinite().logical_not().to(at::kFloat));
  const std::uint64_t held_bytes = placement_->peak_bytes() + optimizer_bytes_;
  placement_->publish();
  return held_bytes;
}

void Updater::settle(Metrics& figures) {
  if (!queued_) return;
  const Queued queued = *std::exchange(queued_, std::nullopt);
  const at::Tensor results = queued.results.values();
  const std::span values(results.const_data_ptr<double>(), static_cast<std::size_t>(results.numel()));
  const bool applied = std::isfinite(values[0]);
  for (std::size_t i = 0; i < queued.term_names.size(); ++i) {
    const double sum = values[(2 * i) + 1];
    const double count = values[(2 * i) + 2];
    // A skipped update left no trace in the weights, and must not blot out the other steps of its line.
    if (count > 0 && (applied || std::isfinite(sum))) figures[queued.term_names[i]] = sum / count;
  }
  figures[phase_.name + "/lr"] = queued.rate;
  if (scales_loss()) figures[phase_.name + "/loss_scale"] = scale_.value;
  if (scales_loss() || config_.skippable_updates > 0) figures[phase_.name + "/skipped"] = applied ? 0 : 1;
  if (!applied) {
    skip(queued.step);
    return;
  }
  figures[phase_.name + "/grad_norm"] = values[0];
  optimizer_->confirm();
  ema_.update(++updates_);
  skipped_in_a_row_ = 0;
  if (scales_loss()) scale_.note_clean_update();
}

void Updater::skip(std::int64_t step) {
  if (scales_loss() && scale_.back_off()) return;
  const std::string finding =
      fmt::format("the gradient of the {} is not finite in step {}", phase_.name, step + 1);
  if (++skipped_in_a_row_ <= config_.skippable_updates) {
    observer_.warn(finding + ", so its update is skipped");
    return;
  }
  throw Divergence({.file = config_.run.dir},
                   fmt::format("training diverged: {}{}", finding,
                               skipped_in_a_row_ > 1 ? ", nor in any of the train.most_skipped before" : ""),
                   remedy_for_divergence(config_, step + 1 - skipped_in_a_row_, step + 1));
}

Json Updater::state() const {
  Json state{{"updates", updates_}, {"skipped_in_a_row", skipped_in_a_row_}};
  if (scales_loss()) state.update({{"loss_scale", scale_.value}, {"clean_updates", scale_.clean_updates}});
  return state;
}

void Updater::restore(const Json& state) {
  updates_ = state.at("updates");
  skipped_in_a_row_ = state.value("skipped_in_a_row", 0);
  if (scales_loss() && state.contains("loss_scale"))
    scale_ = {.value = state["loss_scale"], .clean_updates = state.at("clean_updates")};
}

}  // namespace shardwave
