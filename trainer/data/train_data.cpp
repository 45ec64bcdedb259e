#include "shardwave/trainer/data/train_data.h"

#include <fmt/core.h>

#include <memory>
#include <regex>

#include "shardwave/dataio/index/opening.h"
#include "shardwave/dataio/io/folders.h"
#include "shardwave/dataio/row_list.h"
#include "shardwave/loaders/rows/used_column.h"
#include "shardwave/sharder/launchers/lone_share.h"
#include "shardwave/trainer/data/crop_format.h"
#include "shardwave/trainer/distributed/agreement.h"

namespace shardwave {
namespace {

std::vector<RunSplit> open_training_splits(const TrainConfig& config, const Ranks& ranks,
                                           const Observer& observer) {
  // The held-out splits get the other half of the look-ups.
  const Opening::Scope scope(std::make_shared<Opening>(2 * config.sources.size()));
  std::vector<RunSplit> splits;
  for (const RunSource& source : config.sources) {
    // The samples would join the dataset, and the run could not be resumed on the changed data.
    if (is_within(config.run.dir, source.spec.path)) {
      throw UsageError({.file = config.run.dir}, "run.dir lies inside data.source",
                       "choose a folder outside the data");
    }
    splits.push_back(open_split(config, source, source.spec.open.split, observer));
    if (ranks.world_size == 1) refuse_lone_share(splits.back().opened.dataset);
  }
  return splits;
}

LoaderOptions training_options(const TrainConfig& config, const Ranks& ranks, const Observer& observer) {
  LoaderOptions options = config.loader;
  options.rank = ranks.rank;
  options.world_size = ranks.world_size;
  options.observer = observer;
  if (options.on_bad_row == OnBadRow::kSubstitute && options.bad_row_log.empty())
    options.bad_row_log = config.run.dir / "bad-rows.jsonl";
  return options;
}

/// A recipe is built for crops or for buckets, and not for rows that are padded to whatever a batch holds.
void require_one_length(const Dataset& dataset, const Dataset& first, const LoaderOptions& options) {
  if (options.seconds || options.frames || options.global_batch_seconds) return;
  const std::vector<UsedColumn> firsts = used_columns(first, options);
  for (const UsedColumn& column : used_columns(dataset, options)) {
    const UsedColumn& like = *std::ranges::find(firsts, column.name, &UsedColumn::name);
    const bool is_uneven =
        column.audio
            ? column.audio->summary().shortest_s != column.audio->summary().longest_s ||
                  (like.audio && like.audio->summary().longest_s != column.audio->summary().longest_s)
            : column.arrays != nullptr && (!column.arrays->summary().has_one_shape() ||
                                           (like.arrays != nullptr &&
                                            like.arrays->summary().shape != column.arrays->summary().shape));
    if (!is_uneven || column.is_whole) continue;
    throw UsageError({.file = dataset.source()},
                     fmt::format("the column '{}' has rows of several lengths", column.name),
                     column.has_duration()
                         ? "set data.seconds, or data.global_batch_seconds in place of data.global_batch_size"
                         : "crop them with data.frames");
  }
}

/// Latents and tokens mean something only beside others from the same codec or centroids, which `encode`
/// records.
void require_one_maker(const Dataset& dataset, const Dataset& other,
                       const std::vector<std::string>& columns) {
  const std::regex maker(
      "(of the codec|of the text encoder|features from [a-z0-9 ]+ of the feature model|^centroids) "
      "[0-9a-f]{16}");
  for (const std::string& name : columns) {
    const std::array both{dataset.column(name).as_arrays(), other.column(name).as_arrays()};
    if (both[0] == nullptr || both[1] == nullptr || both[0]->identity() == both[1]->identity()) continue;
    const std::string& own = both[0]->summary().made_by;
    const std::string& others = both[1]->summary().made_by;
    std::array<std::smatch, 2> found;
    const bool are_named =
        std::regex_search(own, found[0], maker) && std::regex_search(others, found[1], maker);
    const auto is_fitted = [](const std::string& text) {
      return text.find(", fitted on up to ") != std::string::npos;
    };
    if (are_named ? found[0].str() == found[1].str() : !is_fitted(own) || !is_fitted(others)) continue;
    throw UsageError({.file = dataset.source()},
                     fmt::format("its column '{}' holds {}, but that of {} holds {}", name, own,
                                 other.source(), are_named ? others : "centroids of its own"),
                     "encode all sources with the same codec, and with the centroids.npy of one of them");
  }
}

}  // namespace

TrainData::TrainData(const TrainConfig& config, const Ranks& ranks, const Observer& observer)
    : config_(config),
      splits_(open_training_splits(config, ranks, observer)),
      loader_(training_sources(), training_options(config, ranks, observer)),
      crops_(checked_crops()),
      validation_(config, crops_, std::nullopt, observer) {
  for (std::size_t i = 0; i < splits_.size(); ++i) {
    if (validation_.splits()[i].split != splits_[i].split) splits_[i].check_for(*config.recipe);
  }
  is_slow_to_checksum_ = validation_.shuffled(ranks).is_slow_to_save() || loader_.is_slow_to_save();
  // Only for its checks.
  if (config.test_split) HeldOut(config, crops_, config.test_split, observer).in_order({});
}

Json TrainData::facts(bool with_checksums) const {
  return {{"the training data", describe_data(loader_, with_checksums)},
          {"the validation data", describe_data(validation_.shuffled({}), with_checksums)}};
}

CropFormat TrainData::checked_crops() const {
  for (std::size_t i = 0; i < splits_.size(); ++i) {
    const Dataset& dataset = splits_[i].opened.dataset;
    require_one_length(dataset, loader_.dataset(), config_.loader);
    for (const RunSplit& earlier : std::span(splits_).first(i))
      require_one_maker(dataset, earlier.opened.dataset, config_.loader.columns);
  }
  CropFormat crops = crop_format_of(loader_, config_.loader);
  config_.recipe->check(crops);
  return crops;
}

std::vector<LoaderSource> TrainData::training_sources() const {
  std::vector<LoaderSource> sources;
  std::ranges::transform(splits_, std::back_inserter(sources), &RunSplit::opened);
  return sources;
}

DataSpec TrainData::spec() const {
  DataSpec data{.loader = config_.loader};
  std::ranges::transform(splits_, std::back_inserter(data.sources), &RunSplit::spec);
  return data;
}

void TrainData::resume_at(const Json& loader_state) {
  try {
    loader_.load_state_dict(loader_state, {.new_data = config_.order_changes.new_data, .new_weights = true});
  } catch (const UsageError& error) {
    const auto names = [&](const char* id) { return std::ranges::count(error.options(), id) > 0; };
    const char* remedy =
        "go back to those data.* keys, or start from its weights with a new run.dir and train.init_from";
    if (names("old_reading") || names("split")) {
      remedy = "add data.old_reading=true for the rows that it had";
    } else if (names("new_data")) {
      remedy = "go back to that data, or add data.new_data=true to go on with this";
    }
    throw UsageError({.file = config_.run.dir}, "cannot resume: the checkpoint " + error.finding(), remedy);
  }
}

void TrainData::change_order(std::int64_t last_step) {
  const OrderChanges& changes = config_.order_changes;
  std::vector<Dataset> datasets;
  datasets.reserve(splits_.size());
  for (const RunSplit& split : splits_) datasets.push_back(split.opened.dataset);
  std::vector<std::vector<std::uint64_t>> rows(splits_.size());
  if (!changes.exclude.empty()) rows = read_row_list(changes.exclude, datasets);
  for (std::size_t i = 0; i < splits_.size(); ++i) {
    std::ranges::copy(splits_[i].of->exclude_rows, std::back_inserter(rows[i]));
    if (!rows[i].empty()) loader_.exclude_rows(rows[i], i);
  }
  for (std::size_t i = 0; i < changes.skip_steps.size(); i += 2) {
    if (changes.skip_steps[i + 1] >= last_step) {
      throw UsageError({}, fmt::format("data.skip_steps reaches the end of the run at step {}", last_step),
                       "leave a step after it");
    }
    loader_.skip_steps(changes.skip_steps[i], changes.skip_steps[i + 1]);
  }
}

}  // namespace shardwave
