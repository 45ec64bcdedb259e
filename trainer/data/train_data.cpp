#include "shardwave/trainer/data/train_data.h"

#include <fmt/core.h>

#include "shardwave/dataio/io/folders.h"
#include "shardwave/dataio/row_list.h"
#include "shardwave/loaders/rows/used_column.h"
#include "shardwave/sharder/launchers/lone_share.h"
#include "shardwave/trainer/data/crop_format.h"
#include "shardwave/trainer/data/remedies.h"
#include "shardwave/trainer/distributed/agreement.h"

namespace shardwave {
namespace {

Loader open_loader(const TrainConfig& config, const Ranks& ranks, const Observer& observer) {
  if (config.global_batch_size > 0 && config.global_batch_size < ranks.world_size) {
    throw UsageError({},
                     fmt::format("data.global_batch_size={} leaves some of the {} ranks without a crop",
                                 config.global_batch_size, ranks.world_size),
                     "raise it, or use fewer ranks");
  }
  // The samples would join the dataset, and the run could not be resumed on the changed data.
  if (is_within(config.run.dir, config.source)) {
    throw UsageError({.file = config.run.dir}, "run.dir lies inside data.source",
                     "choose a folder outside the data");
  }
  LoaderOptions options = config.loader;
  options.rank = ranks.rank;
  options.world_size = ranks.world_size;
  options.observer = observer;
  if (options.on_bad_row == OnBadRow::kSubstitute) options.bad_row_log = config.run.dir / "bad-rows.jsonl";
  const Dataset dataset = open_split(config, options.split, observer);
  if (ranks.world_size == 1) refuse_lone_share(dataset);
  return naming_keys(config, [&] { return Loader(dataset, options); });
}

/// A recipe is built for crops or for buckets, and not for rows that are padded to whatever a batch holds.
void require_one_length(const Dataset& dataset, const LoaderOptions& options) {
  if (options.seconds || options.frames || options.global_batch_seconds) return;
  for (const UsedColumn& column : used_columns(dataset, options)) {
    const bool is_uneven = column.audio
                               ? column.audio->summary().shortest_s != column.audio->summary().longest_s
                               : column.arrays != nullptr && !column.arrays->summary().has_one_shape();
    if (!is_uneven || column.is_whole) continue;
    throw UsageError({.file = dataset.source()},
                     fmt::format("the column '{}' has rows of several lengths", column.name),
                     column.has_duration()
                         ? "set data.seconds, or data.global_batch_seconds in place of data.global_batch_size"
                         : "crop them with data.frames");
  }
}

CropFormat checked_crops(const TrainConfig& config, const Loader& loader) {
  require_one_length(loader.dataset(), config.loader);
  CropFormat crops = crop_format_of(loader, config.loader);
  config.recipe->check(crops);
  return crops;
}

}  // namespace

TrainData::TrainData(const TrainConfig& config, const Ranks& ranks, const Observer& observer)
    : config_(config),
      loader_(open_loader(config, ranks, observer)),
      crops_(checked_crops(config, loader_)),
      validation_(config, crops_, validation_split(config, training_set()), observer) {
  if (validation_.split() != config.loader.split) config.recipe->check_values(training_set());
  facts_ = {{"the training data", describe_data(loader_)},
            {"the validation data", describe_data(validation_.shuffled(ranks))}};
  // Only for its checks.
  if (config.test_split) HeldOut(config, crops_, config.test_split, observer).in_order({});
}

void TrainData::resume_at(const Json& loader_state) {
  try {
    loader_.load_state_dict(loader_state);
  } catch (const UsageError& error) {
    if (error.finding().find("0.1.0") != std::string::npos) {
      throw UsageError({.file = config_.run.dir}, "cannot resume: the checkpoint " + error.finding(),
                       "add data.old_reading=true for the rows that it had");
    }
    throw UsageError(
        {.file = config_.run.dir}, "cannot resume: the checkpoint " + error.finding(),
        "go back to that data and those data.* keys, or start from its weights with a new run.dir "
        "and train.init_from");
  }
}

void TrainData::change_order(std::int64_t last_step) {
  const OrderChanges& changes = config_.order_changes;
  std::vector<std::uint64_t> rows(changes.exclude_rows.begin(), changes.exclude_rows.end());
  if (!changes.exclude.empty()) {
    const std::vector<std::uint64_t> listed =
        read_row_list(changes.exclude, std::span(&training_set(), 1)).front();
    rows.insert(rows.end(), listed.begin(), listed.end());
  }
  if (!rows.empty()) loader_.exclude_rows(rows);
  for (std::size_t i = 0; i < changes.skip_steps.size(); i += 2) {
    if (changes.skip_steps[i + 1] >= last_step) {
      throw UsageError({}, fmt::format("data.skip_steps reaches the end of the run at step {}", last_step),
                       "leave a step after it");
    }
    loader_.skip_steps(changes.skip_steps[i], changes.skip_steps[i + 1]);
  }
}

}  // namespace shardwave
