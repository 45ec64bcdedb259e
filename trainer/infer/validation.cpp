#include "shardwave/trainer/infer/validation.h"

#include "shardwave/trainer/data/pieces.h"
#include "shardwave/trainer/nn/precision.h"
#include "shardwave/trainer/step/computing.h"

namespace shardwave {
namespace {

/// `terms` are ratio()s, or means over `count` of something.
void add_terms(RunningMeans& means, const NamedTensors& terms, double count) {
  for (const auto& [name, anywhere] : terms) {
    const at::Tensor term = anywhere.cpu();
    if (term.numel() == 2) {
      means.add(name, term[0].item<double>(), term[1].item<double>());
    } else {
      means.add(name, count > 0 ? term.item<double>() * count : 0, count);
    }
  }
}

Metrics validate_one(const Recipe& recipe, const TrainConfig& config, const HeldOut& data, const Team& team,
                     std::optional<std::int64_t> batches, const Observer& observer) {
  Loader loader = batches ? data.shuffled(team.ranks()) : data.in_order(team.ranks());
  const std::int64_t count = batches.value_or(loader.steps_per_epoch());
  RunningMeans means;
  for (std::int64_t done = 1; done <= count; ++done) {
    for (const Batch& piece : pieces_of(loader.next_endless(), config.micro_batch_size)) {
      computing([&] {
        const at::NoGradGuard no_grad;
        const Autocast autocast(scalar_type_of(config.precision));
        const Noise noise(RandomKey(0).with("evaluate").with(static_cast<std::uint64_t>(piece.step)),
                          piece.first_slot, piece.global_size);
        add_terms(means, recipe.evaluate(piece, noise), static_cast<double>(piece.size));
      });
    }
    observer.progress({.task = "evaluating",
                       .unit = "batches",
                       .done = static_cast<std::uint64_t>(done),
                       .total = static_cast<std::uint64_t>(count)});
  }
  // A rank whose slots were all empty has yet to learn the names.
  const Json leaders = Json::parse(team.broadcast(to_text(means.state())));
  for (const auto& item : leaders.at("sums").items()) means.add(item.key(), 0, 0);
  means.sum_over_ranks([&](std::span<double> values) { team.sum(values); });
  return means.take();
}

}  // namespace

Metrics validate(const Recipe& recipe, const TrainConfig& config, const HeldOut& data, const Team& team,
                 std::optional<std::int64_t> batches, const Observer& observer) {
  if (config.sources.size() == 1) return validate_one(recipe, config, data, team, batches, observer);
  const bool has_weight =
      std::ranges::any_of(data.splits(), [](const RunSplit& split) { return split.spec.weight != 0.0; });
  Metrics each;
  RunningMeans all;
  for (const RunSplit& split : data.splits()) {
    const Metrics own = validate_one(recipe, config, data.only(split), team, batches, observer);
    const double weight = has_weight ? split.spec.weight.value_or(1) : 1;
    for (const auto& [name, value] : own) {
      if (weight > 0) all.add(name, weight * value, weight);
    }
    each.merge(prefixed(split.of->name + "/", own));
  }
  each.merge(all.take());
  return each;
}

Metrics prefixed(const std::string& prefix, const Metrics& metrics) {
  Metrics named;
  for (const auto& [name, value] : metrics) named[prefix + name] = value;
  return named;
}

}  // namespace shardwave
