#include "shardwave/inspect/explain/transformed_row.h"

#include <algorithm>

#include "shardwave/dataio/arrays/stretch.h"
#include "shardwave/inspect/explain/explain.h"
#include "shardwave/loaders/chain/transform_chain.h"
#include "shardwave/loaders/loader.h"
#include "shardwave/loaders/rows/used_column.h"

namespace shardwave {
namespace {

/// An evaluation of one row at a time has each row at the step of its number.
LoaderOptions for_single_rows(const Dataset& dataset, std::uint64_t row, const ViewOptions& view,
                              LoaderOptions options) {
  options.evaluate = options.augment_evaluation = true;
  options.batch_size = options.world_size = options.threads = options.prefetch_batches = 1;
  options.rank = 0;
  options.seconds = view.seconds;
  options.sample_rate =
      view.audio.sample_rate ? view.audio.sample_rate : TransformChain(options).sample_rate();
  options.channels = view.audio.channels;
  options.resampler = view.audio.resampler;
  // Faults of other rows are no matter here.
  options.on_bad_row = OnBadRow::kSubstitute;
  options.bad_row_budget = INT64_MAX;
  for (const std::string& name : dataset.column_names()) {
    const AudioColumn* audio = dataset.column(name).as_audio();
    if (audio == nullptr) continue;
    const AudioFormat own = naming_row(row, [&] { return audio->format(row); });
    options.sample_rate = options.sample_rate.value_or(own.sample_rate_hz);
    options.channels = options.channels.value_or(own.channels);
  }
  return options;
}

Array unpadded_first(const Array& all, std::int64_t frames, std::size_t time_axis) {
  const Array one(all.dtype(), {all.shape().begin() + 1, all.shape().end()});
  std::ranges::copy(all.bytes(), one.bytes().begin());
  return one.shape().empty() ? one : slice(one, Stretch{time_axis, 0, frames});
}

}  // namespace

TransformedRow transformed_row(const Dataset& dataset, std::uint64_t row, const ViewOptions& view,
                               LoaderOptions options) {
  if (view.offset_s)
    throw UsageError({}, "the loader chooses where a crop starts",
                     "leave out " + option("offset") + ", and try another " + option("seed"));
  TransformedRow result{.description = describe_row(dataset, row, std::nullopt, {})};
  options = for_single_rows(dataset, row, view, std::move(options));
  // Features that a transform adds have their time last, and so then have all.
  options.layout = Layout::kTimeLast;
  Loader loader(dataset, options);
  loader.seek(static_cast<std::int64_t>(row));
  const Batch batch = loader.next_endless();
  if (batch["row"].values<std::int64_t>()[0] < 0)
    throw DataError(batch.bad_rows.at(batch.bad_rows.size() - 1).fault);

  const std::vector<std::string> audio = loader.audio_columns();
  for (const auto& [name, all] : batch.arrays) {
    const auto lengths = batch.arrays.find(name + "_length");
    if (lengths == batch.arrays.end()) continue;
    const std::int64_t frames = lengths->second.values<std::int64_t>()[0];
    ColumnValue value{unpadded_first(all, frames, all.shape().size() - 2)};
    Json& described = result.description["columns"][name] = {{"dtype", name_of(all.dtype())},
                                                             {"shape", value.array.shape()}};
    if (std::ranges::count(audio, name) > 0) {
      value.sample_rate_hz = loader.sample_rate();
      described.update({{"sample_rate", loader.sample_rate()},
                        {"seconds", static_cast<double>(frames) / loader.sample_rate()}});
    }
    result.values.emplace(name, std::move(value));
  }
  const Json step =
      explain({.sources = {{dataset}},
               .options = to_json(changed_options(options_of(options), default_loader_options()))},
              {batch.step, batch.step + 1}, 1)["steps"][0];
  result.description["start_s"] = step["start_s"][0];
  result.description["partners"] = step.value("partners", Json::array({Json::array()}))[0];
  return result;
}

}  // namespace shardwave
