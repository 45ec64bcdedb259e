#include "shardwave/trainer/learn/updater.h"

#include <ATen/record_function.h>
#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <numeric>

#include "shardwave/trainer/learn/computing.h"
#include "shardwave/trainer/nn/precision.h"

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

}  // namespace

Updater::Updater(Phase phase, const TrainConfig& config, const Team& team)
    : phase_(std::move(phase)),
      config_(config),
      team_(team),
      optimizer_(Optimizer::make(*phase_.parameters, phase_.optimizer)),
      averager_(team.averager_for(*phase_.parameters)),
      scale_{.value = scales_loss() ? config.first_loss_scale : 1} {}

void Updater::backpropagate(const std::vector<Batch>& pieces, const std::string& total_name,
                            RunningMeans& terms) const {
  const RandomKey key = RandomKey(config_.seed)
                            .with("train")
                            .with(static_cast<std::uint64_t>(pieces.front().step))
                            .with(phase_.name);
  const auto noise_for = [&](const Batch& piece) { return Noise(key, piece.first_slot, piece.global_size); };
  std::vector<double> counts;
  counts.reserve(pieces.size());
  for (const Batch& piece : pieces)
    counts.push_back(phase_.count ? phase_.count(piece, noise_for(piece)) : static_cast<double>(piece.size));
  std::array global_count{static_cast<double>(pieces.front().global_size)};
  if (phase_.count) {
    global_count = {std::accumulate(counts.begin(), counts.end(), 0.0)};
    team_.sum(global_count);
  }

  for (std::size_t i = 0; i < pieces.size(); ++i) {
    Loss loss;
    {
      RECORD_USER_SCOPE("forward");
      const Autocast autocast(scalar_type_of(config_.precision));
      loss = phase_.loss(pieces[i], noise_for(pieces[i]));
    }
    RECORD_USER_SCOPE("backward");
    // The ranks' gradients are averaged with equal weights, but their shares of the batch may differ.
    const double share = counts[i] > 0 ? counts[i] / global_count[0] : 0;
    const at::Tensor weighted = widened(loss.total) * (share * team_.ranks().world_size * scale_.value);
    if (i + 1 < pieces.size()) {
      averager_->accumulate(weighted);
    } else {
      averager_->backward(weighted);
    }
    if (!total_name.empty()) loss.terms[total_name] = loss.total;
    add_terms(terms, loss.terms, counts[i]);
  }
}

bool Updater::apply(std::int64_t step, Metrics& figures, const Observer& observer) {
  RECORD_USER_SCOPE("update");
  const OptimizerConfig& settings = phase_.optimizer;
  // The gradients are averages by now, so all ranks find the same norm and decide alike.
  const double norm = gradient_norm(*phase_.parameters) / scale_.value;
  const bool applies = std::isfinite(norm);
  const double rate = settings.lr * config_.schedule.factor(updates_, config_.steps) *
                      (settings.scale_by_ranks ? team_.ranks().world_size : 1);
  figures[phase_.name + "/lr"] = rate;
  if (scales_loss()) figures[phase_.name + "/loss_scale"] = scale_.value;
  if (scales_loss() || config_.skippable_updates > 0) figures[phase_.name + "/skipped"] = applies ? 0 : 1;
  if (applies) {
    figures[phase_.name + "/grad_norm"] = norm;
    const double excess = settings.grad_clip > 0 ? std::max(1.0, norm / settings.grad_clip) : 1;
    optimizer_->update(rate, scale_.value * excess);
    ++updates_;
    skipped_in_a_row_ = 0;
    if (scales_loss()) scale_.note_clean_update();
  } else {
    skip(step, observer);
  }
  clear_gradients(*phase_.parameters);
  return applies;
}

void Updater::skip(std::int64_t step, const Observer& observer) {
  if (scales_loss() && scale_.back_off()) return;
  const std::string finding =
      fmt::format("the gradient of the {} is not finite in step {}", phase_.name, step + 1);
  if (++skipped_in_a_row_ <= config_.skippable_updates) {
    observer.warn(finding + ", so its update is skipped");
    return;
  }
  throw DataError({.file = config_.run.dir},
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
