#include "shardwave/trainer/loop/run_plan.h"

#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "shardwave/dataio/core/byte_size.h"
#include "shardwave/sharder/cache/cache_folder.h"
#include "shardwave/trainer/checkpoint/run_folder.h"

namespace shardwave {
namespace {

void check_cache(const TrainConfig& config, const TrainData& data, RunPlan& plan) {
  const std::filesystem::path& folder = config.loader.cache_dir;
  if (folder.empty()) return;
  const std::filesystem::path existing = nearest_folder(folder, "data.cache_dir");
  const std::uint64_t room = cache_status(folder).bytes + real_file_system().free_bytes(existing);
  plan.cache = data.training_loader().cache_sizes();
  plan.cache_room_bytes = std::min(room, config.loader.cache_limit.value_or(room / 10 * 9));
  if (plan.cache_room_bytes >= plan.cache->least) return;
  throw IoError({.file = folder},
                fmt::format("the cache needs at least {}, and has room for {}",
                            human_bytes(plan.cache->least), human_bytes(plan.cache_room_bytes)),
                "raise data.cache_limit, make room, or unset data.cache_dir");
}

void check_checkpoint_room(const TrainConfig& config, const RunPlan& plan, const Observer& observer) {
  if (plan.first_step == plan.last_step) return;
  const std::uint64_t room = real_file_system().free_bytes(nearest_folder(config.run.dir, "run.dir"));
  const std::string finding = fmt::format("a checkpoint takes {}, and its disk has {} free",
                                          human_bytes(plan.checkpoint_bytes), human_bytes(room));
  if (room < plan.checkpoint_bytes)
    throw IoError({.file = config.run.dir}, finding, "make room, or choose another run.dir");
  // The newest is whole before the oldest goes, and the best may be one more.
  const auto at_once = static_cast<std::uint64_t>(config.run.keep_checkpoints) + 2;
  if (plan.first_step == 0 && room / at_once < plan.checkpoint_bytes)
    observer.warn(fmt::format("{}: {}, too little for {} of them; make room, or lower run.keep_checkpoints",
                              config.run.dir.string(), finding, at_once));
}

void warn_of_likely_mistakes(const TrainConfig& config, const RunPlan& plan, const Observer& observer) {
  const bool validates = config.run.eval_batches > 0 || config.run.samples > 0;
  for (std::size_t i = 0; i < config.sources.size() && validates; ++i) {
    const RunSource& source = config.sources[i];
    if (source.val_split || plan.sources[i].validation_split != source.spec.open.split) continue;
    observer.warn(
        fmt::format("{} has no held-out split, so the val/ metrics and the samples come from training data; "
                    "make one with `shardwave prepare --val-fraction`, or set data.val_split",
                    source.spec.path.native()));
  }
  const bool starts_at_random = plan.first_step == 0 && config.init.from.empty();
  if (starts_at_random && config.resolved.value("model.frozen_encoder", false)) {
    observer.warn(
        "model.frozen_encoder keeps the encoder at its random first weights; name a trained codec in "
        "train.init_from");
  }
}

}  // namespace

RunPlan plan_of(const TrainConfig& config, const TrainData& data, std::vector<NetworkSize> networks,
                int world_size, const Observer& observer) {
  RunPlan plan{.world_size = world_size,
               .first_step = data.training_loader().step(),
               .crops = data.crops(),
               .networks = std::move(networks),
               .precision = config.precision,
               .tf32 = config.tf32,
               .last_step = config.steps,
               .steps_per_epoch = data.training_loader().steps_per_epoch()};
  const Json training = data.training_loader().state_without_checksums().at("sources");
  const Json validation = data.validation().shuffled({}).state_without_checksums().at("sources");
  for (std::size_t i = 0; i < config.sources.size(); ++i)
    plan.sources.push_back(
        {training[i]["kept_rows"], data.validation().splits()[i].split, validation[i]["kept_rows"],
         training[i]["rows"].get<std::uint64_t>() - training[i]["kept_rows"].get<std::uint64_t>()});
  for (const NetworkSize& network : plan.networks) plan.checkpoint_bytes += network.checkpoint_bytes;
  check_cache(config, data, plan);
  check_checkpoint_room(config, plan, observer);
  warn_of_likely_mistakes(config, plan, observer);
  return plan;
}

RunPlan plan_run(const TrainConfig& config, int world_size, const Observer& observer) {
  const TrainConfig sized = on_ranks(config, world_size);
  RunFolder(real_file_system(), config).check_free();
  TrainData data(sized, {.world_size = world_size, .local_world_size = world_size}, observer);
  TrainConfig counted = in_steps(sized, data.training_loader().steps_per_epoch());
  const std::optional<Checkpoint> checkpoint = RunFolder(real_file_system(), counted).resume_point(observer);
  if (checkpoint) {
    data.resume_at(checkpoint->state.at("loader"));
    keep_precision(counted, checkpoint->state.at("config"));
  }
  const CheckedNetworks networks = check_networks(counted, data.crops(), !checkpoint, world_size, observer);
  if (networks.inherited_steps > 0) data.training_loader().seek(networks.inherited_steps);
  data.change_order(counted.steps);
  return plan_of(counted, data, networks.sizes, world_size, observer);
}

}  // namespace shardwave
