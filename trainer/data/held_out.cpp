#include "shardwave/trainer/data/held_out.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <memory>
#include <set>

#include "shardwave/dataio/audio/convert.h"
#include "shardwave/dataio/index/opening.h"
#include "shardwave/dataio/metas/row_filter.h"
#include "shardwave/loaders/rows/used_column.h"
#include "shardwave/trainer/data/crop_format.h"
#include "shardwave/trainer/recipes/shared/column_checks.h"

namespace shardwave {
namespace {

constexpr auto kUsualValidationSplits = std::to_array<const char*>({"val", "valid", "validation", "dev"});
/// How many rows are looked at to find long ones.
constexpr std::uint64_t kClipCandidates = 256;

SourceSpec located(const TrainConfig& config, const RunSource& source, const std::string& split) {
  SourceSpec spec = source.spec;
  spec.open.split = split;
  return config.recipe->locate(std::move(spec));
}

/// It does not index the source.
std::vector<std::string> splits_beside(SourceSpec spec, const Observer& observer) {
  spec.open.observer = observer;
  return splits_of(spec.path, spec.open);
}

std::string validation_split(const TrainConfig& config, const RunSource& source, const Observer& observer) {
  const std::string& training = source.spec.open.split;
  // "all" has the rows of the others.
  if (source.val_split || training == "all") return source.val_split.value_or(training);
  const std::vector<std::string> splits = splits_beside(located(config, source, training), observer);
  const auto* usual = std::ranges::find_first_of(kUsualValidationSplits, splits);
  return usual != kUsualValidationSplits.end() ? *usual : training;
}

/// All of them if none has, so that opening the first says so.
std::vector<const RunSource*> sources_with(const TrainConfig& config, const std::optional<std::string>& split,
                                           const Observer& observer) {
  std::vector<const RunSource*> all;
  std::vector<const RunSource*> having;
  for (const RunSource& source : config.sources) {
    all.push_back(&source);
    if (!split || config.sources.size() == 1) continue;
    const SourceSpec spec = located(config, source, *split);
    if (std::ranges::count(splits_beside(spec, observer), spec.open.split) > 0) having.push_back(&source);
  }
  return having.empty() ? all : having;
}

LoaderOptions fixed_options(LoaderOptions options, const CropFormat& crops, const Observer& observer) {
  if (crops.sample_rate_hz > 0) {
    options.sample_rate = crops.sample_rate_hz;
    options.channels = crops.channels;
  }
  // Not the run's seed, so that all runs are scored on the same crops.
  options.seed = 0;
  options.bad_row_log.clear();
  options.observer = observer;
  if (options.augment_evaluation) return options;
  options.transforms = without_draws(options.transforms);
  return without_effect(Effect::kAugmentation, std::move(options));
}

/// At most so many of the rows that meet the conditions, from all over the split.
std::vector<std::uint64_t> spread_rows_meeting(const Dataset& dataset, std::vector<std::string> where,
                                               const std::vector<std::string>& more, std::uint64_t most) {
  where.insert(where.end(), more.begin(), more.end());
  const RowFilter filter(where, dataset.metas(), dataset.has_old_reading());
  const std::uint64_t count = std::min(dataset.rows(), most);
  std::vector<std::uint64_t> rows;
  for (std::uint64_t i = 0; i < count; ++i) {
    const std::uint64_t end = (i + 1) * dataset.rows() / count;
    std::uint64_t row = i * dataset.rows() / count;
    while (row < end && !filter.keeps(row)) ++row;
    if (row < end) rows.push_back(row);
  }
  return rows;
}

/// What either format leaves open passes, as does a column that the loader converts as audio.
void check_like_training(const Dataset& dataset, const std::string& split, const LoaderOptions& options,
                         const CropFormat& own, const CropFormat& trained) {
  for (const UsedColumn& column : used_columns(dataset, options)) {
    if (column.arrays == nullptr || !trained.columns.contains(column.name)) continue;
    const auto refuse = [&](double found, const char* unit, double expected) {
      throw UsageError(
          {.file = dataset.source()},
          fmt::format("the column '{}' has {:g} {} in the split '{}', but {:g} in the training data",
                      column.name, found, unit, split, expected),
          "use data that was made in the same way as that");
    };
    const ColumnFormat& here = own.columns.at(column.name);
    const ColumnFormat& there = trained.columns.at(column.name);
    if (!column.is_whole && here.rate_hz && there.rate_hz && !is_same_rate(*here.rate_hz, *there.rate_hz))
      refuse(*here.rate_hz, "frames a second", *there.rate_hz);
    if (width_of(here) >= 0 && width_of(there) >= 0 && width_of(here) != width_of(there))
      refuse(static_cast<double>(width_of(here)), "values in a frame", static_cast<double>(width_of(there)));
  }
}

}  // namespace

void RunSplit::check_for(const RecipeConfig& recipe) const {
  recipe.check_values(opened.dataset);
  recipe.check_source(spec, opened.dataset);
}

RunSplit open_split(const TrainConfig& config, const RunSource& source, const std::string& split,
                    const Observer& observer) {
  const SourceSpec spec = located(config, source, split);
  RunSplit result{&source, split, spec, open_source(spec, observer)};
  // The loader would take arrays of that name too.
  if (std::ranges::count(config.loader.columns, "audio") > 0) result.opened.dataset.audio();
  config.recipe->check_columns(result.opened.dataset);
  return result;
}

HeldOut::HeldOut(const TrainConfig& config, const CropFormat& crops, const std::optional<std::string>& split,
                 const Observer& observer)
    : config_(config), options_(fixed_options(config.loader, crops, observer)) {
  // A source is looked into twice, for its splits and for its rows, and there may be a split for testing too.
  const Opening::Scope scope(std::make_shared<Opening>(8 * config.sources.size()));
  for (const RunSource* source : sources_with(config, split, observer)) {
    const RunSplit& one = splits_.emplace_back(
        open_split(config, *source, split ? *split : validation_split(config, *source, observer), observer));
    const CropFormat own = crop_format_of(only(one).shuffled({}), options_);
    config.recipe->check(own);
    check_like_training(one.opened.dataset, one.split, options_, own, crops);
    one.check_for(*config.recipe);
  }
}

std::uint64_t HeldOut::rows() const {
  std::uint64_t sum = 0;
  for (const RunSplit& split : splits_) sum += split.opened.dataset.rows();
  return sum;
}

HeldOut HeldOut::on(std::vector<RunSplit> splits) const {
  HeldOut other = *this;
  other.splits_ = std::move(splits);
  return other;
}

Loader HeldOut::loader_with(LoaderOptions options, const Ranks& ranks) const {
  options.rank = ranks.rank;
  options.world_size = ranks.world_size;
  std::vector<LoaderSource> sources;
  sources.reserve(splits_.size());
  for (const RunSplit& split : splits_)
    sources.push_back({.dataset = split.opened.dataset, .where = split.opened.where});
  return {sources, options};
}

Loader HeldOut::in_order(const Ranks& ranks, std::optional<std::int64_t> batch_size) const {
  LoaderOptions options = without_effect(Effect::kDraws, options_);
  options.evaluate = true;
  if (options.class_fields.empty()) options.class_separator.clear();
  options.shuffle = LoaderOptions().shuffle;
  if (batch_size && options.global_batch_size) options.global_batch_size = batch_size;
  return loader_with(std::move(options), ranks);
}

void HeldOut::for_each_clip(std::uint64_t count, const TakeClip& take) const {
  const auto unless_bad = [&](std::uint64_t row, const auto& work) {
    try {
      naming_row(row, work);
    } catch (const DataError&) {
      if (options_.on_bad_row == OnBadRow::kFail) throw;
    }
  };
  // By its place among the longest of its split, then the split, with its row.
  std::set<std::tuple<std::size_t, std::size_t, std::uint64_t>> in_turn;
  for (std::size_t split = 0; split < splits_.size(); ++split) {
    const auto& [dataset, weight, where] = splits_[split].opened;
    const AudioColumn& audio = dataset.audio();
    std::set<std::pair<double, std::uint64_t>> longest_first;
    for (const std::uint64_t row :
         spread_rows_meeting(dataset, options_.where, where, std::max(count, kClipCandidates)))
      unless_bad(row, [&] { longest_first.emplace(-audio.format(row).seconds(), row); });
    std::size_t place = 0;
    for (const auto& candidate : longest_first) in_turn.emplace(place++, split, candidate.second);
  }

  const int channels = options_.channels.value();
  const std::int64_t longest =
      std::max<std::int64_t>(1, std::llround(config_.run.sample_seconds * options_.sample_rate.value()));
  for (const auto& candidate : in_turn) {
    if (count == 0) break;
    const std::size_t split = std::get<1>(candidate);
    const std::uint64_t row = std::get<2>(candidate);
    std::optional<Array> clip;
    unless_bad(row, [&] {
      const auto decoder = converted(splits_[split].opened.dataset.audio().open(row, local_storage()),
                                     {options_.sample_rate, channels, options_.resampler});
      const std::int64_t frames = std::min(decoder->format().frames, longest);
      const Array samples(DType::kFloat32, Shape{channels, frames});
      decoder->read(0, {.data = samples.values<float>().data(), .channels = channels, .frames = frames});
      clip = samples;
    });
    if (!clip) continue;
    take(split, row, *clip);
    --count;
  }
}

}  // namespace shardwave
