#include "shardwave/inspect/bench/bench.h"

#include <algorithm>
#include <cmath>

#include "shardwave/dataio/audio/convert/polyphase_kernel.h"
#include "shardwave/inspect/bench/bench_timing.h"
#include "shardwave/loaders/chain/transform_chain.h"
#include "shardwave/loaders/loader.h"
#include "shardwave/loaders/rows/used_column.h"

namespace shardwave {
namespace {

bool has_audio(const Dataset& dataset) { return std::ranges::count(dataset.column_names(), "audio") > 0; }

LoaderOptions with_commonest_form(const Dataset& dataset, LoaderOptions options) {
  const auto choose = [](std::optional<int>& option, const std::map<int, std::uint64_t>& rows_with) {
    if (!option && rows_with.size() > 1)
      option = std::ranges::max_element(rows_with, {}, [](const auto& entry) { return entry.second; })->first;
  };
  if (!options.sample_rate) options.sample_rate = TransformChain(options).sample_rate();
  for (const std::string& name :
       options.transforms.empty() ? options.columns : column_names_for(dataset, options)) {
    if (const auto* audio = dataset.column(name).as_audio()) {
      choose(options.sample_rate, audio->summary().sample_rates_hz);
      choose(options.channels, audio->summary().channels);
    }
  }
  return options;
}

/// The column by which seconds are counted, and its rate in the batch; 0 if there is none.
std::pair<std::string, double> timed_column_of(const Dataset& dataset, const BenchResult& result,
                                               const LoaderOptions& options) {
  std::pair<std::string, double> timed;
  for (const std::string& name : result.columns) {
    const auto* arrays = dataset.column(name).as_arrays();
    if (arrays == nullptr) return {name, result.sample_rate_hz};
    if (timed.second > 0 || std::ranges::count(options.whole_columns, name) > 0) continue;
    timed = {name, arrays->summary().rate.value_or(Rate{}).hz()};
  }
  // A waveform stands in for audio.
  return result.sample_rate_hz > 0 ? std::pair<std::string, double>("waveform", result.sample_rate_hz)
                                   : timed;
}

LoaderTimings since(const LoaderTimings& before, LoaderTimings now) {
  for (const auto count : {&LoaderTimings::batches, &LoaderTimings::rows, &LoaderTimings::substitutions})
    now.*count -= before.*count;
  for (const auto time : {&LoaderTimings::fetch_s, &LoaderTimings::read_s, &LoaderTimings::decode_s,
                          &LoaderTimings::augment_s, &LoaderTimings::convert_s, &LoaderTimings::wait_s}) {
    now.*time -= before.*time;
  }
  now.source_bytes -= before.source_bytes;
  for (std::size_t i = 0; i < now.transform_s.size(); ++i)
    now.transform_s[i].second -= before.transform_s[i].second;
  return now;
}

}  // namespace

LoaderOptions with_bench_defaults(const Dataset& dataset, LoaderOptions options) {
  const bool has_budget = options.batch_seconds || options.global_batch_seconds;
  if (!has_budget && !options.global_batch_size) options.batch_size = options.batch_size.value_or(16);
  options.rank = options.rank.value_or(0);
  options.world_size = options.world_size.value_or(1);
  if (options.columns.empty() && options.transforms.empty() && has_audio(dataset))
    options.columns = {"audio"};
  if ((options.columns.empty() ? has_audio(dataset) : std::ranges::count(options.columns, "audio") > 0) &&
      !has_budget && !options.frames)
    options.seconds = options.seconds.value_or(1);
  return options;
}

bool fits_batches(const Dataset& dataset) {
  return has_audio(dataset) || std::ranges::all_of(dataset.column_names(), [&](const std::string& name) {
           const auto* arrays = dataset.column(name).as_arrays();
           return arrays == nullptr || (arrays->summary().dtype && arrays->summary().has_one_shape());
         });
}

BenchResult bench(const Dataset& dataset, const LoaderOptions& options, double duration_s) {
  check_bench_duration(duration_s);
  const Stopwatch start_up;
  Loader loader(dataset, with_whole_texts(dataset, with_commonest_form(dataset, options)));
  const Batch first = loader.next_endless();
  BenchResult result{.first_batch_s = start_up.wall_s(),
                     .sample_rate_hz = loader.sample_rate(),
                     .channels = loader.channels(),
                     .simd = std::string(simd_level())};
  for (const std::string& name : dataset.column_names()) {
    if (first.arrays.contains(name) && first.arrays.contains(name + "_length"))
      result.columns.push_back(name);
  }
  const auto [timed, rate_hz] = timed_column_of(dataset, result, options);
  // Batches that were made ahead must not count.
  const Stopwatch warm_up;
  while (loader.step() <= options.prefetch_batches || warm_up.wall_s() < duration_s / 10)
    loader.next_endless();

  const LoaderTimings before = loader.timings();
  const Stopwatch run;
  const auto whole_seconds = static_cast<std::uint64_t>(std::ceil(duration_s));
  std::int64_t padded_samples = 0;
  while (result.wall_s < duration_s) {
    const Batch batch = loader.next_endless();
    result.crops += batch.size;
    for (const std::string& name : result.columns) result.bytes += batch[name].bytes().size();
    if (rate_hz > 0) {
      for (const std::int64_t frames : batch[timed + "_length"].values<std::int64_t>())
        result.audio_s += static_cast<double>(frames) / rate_hz;
      padded_samples +=
          static_cast<std::int64_t>(batch[timed].bytes().size() / size_of(batch[timed].dtype()));
    }
    result.wall_s = run.wall_s();
    options.observer.progress({"measuring", "s", static_cast<std::uint64_t>(result.wall_s), whole_seconds});
  }
  result.cpu_s = run.cpu_s();
  result.timings = since(before, loader.timings());
  for (const std::string& name : options.columns) {
    if (first.texts.contains(name)) result.columns.push_back(name);
  }
  if (result.channels > 0)
    result.crop_s = static_cast<double>(padded_samples) /
                    static_cast<double>(result.crops * result.channels * options.views.value_or(1)) / rate_hz;
  return result;
}

}  // namespace shardwave
