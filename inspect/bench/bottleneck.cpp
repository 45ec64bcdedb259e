#include "shardwave/inspect/bench/bottleneck.h"

#include <fmt/core.h>

#include <algorithm>

namespace shardwave {
namespace {

std::string on_decoding(const BenchResult& result, const Dataset& dataset) {
  bool is_compressed = false;
  bool is_resampled = false;
  for (const std::string& name : result.columns) {
    const auto* audio = dataset.column(name).as_audio();
    if (audio == nullptr) continue;
    for (const auto& [rate_hz, rows] : audio->summary().sample_rates_hz)
      is_resampled |= rate_hz != result.sample_rate_hz;
    for (const auto& [codec, rows] : audio->summary().codecs)
      is_compressed |= !codec.starts_with("pcm") && !codec.starts_with("float");
  }
  if (is_compressed || is_resampled) {
    return fmt::format(
        "{} most of the time: do it once with `shardwave prepare --sample-rate {}`, or add CPUs.",
        !is_resampled ? "Decoding takes"
                      : (is_compressed ? "Decoding and resampling take" : "Resampling takes"),
        result.sample_rate_hz);
  }
  if (result.sample_rate_hz > 0)
    return "Turning samples into floats takes most of the time, so only more CPUs would help.";
  return "Unpacking arrays takes most of the time: if they are compressed, store them plain with `shardwave "
         "prepare`; else add CPUs.";
}

}  // namespace

std::string bottleneck_of(const BenchResult& result, const Dataset& dataset, const LoaderOptions& options) {
  const LoaderTimings& stages = result.timings;
  const double reading_s = stages.fetch_s + stages.read_s;
  const double longest_s = std::max({reading_s, stages.decode_s, stages.augment_s, stages.convert_s});
  const bool is_idle = result.cpu_s < 0.6 * result.wall_s * stages.threads;
  // Reads that have to wait go to the I/O threads. While those rest, the source is not what holds things up.
  if (longest_s == reading_s && is_idle && stages.fetch_s > 0.5 * result.wall_s) {
    return options.cache_dir.empty() ? "The threads wait for the storage: read through a --cache-dir on a "
                                       "local disk."
                                     : "The threads wait for the storage: raise --crops-per-row or "
                                       "--cache-limit; once the cache is full, it answers.";
  }
  if (longest_s == reading_s && is_idle && !options.cache_dir.empty())
    return "The threads wait for the cache's disk, or for CPUs: use a faster --cache-dir, or stop other work "
           "on this machine.";
  if (is_idle)
    return "The threads get little CPU time: stop other work on this machine, lower --threads, or raise "
           "--batch-size.";
  if (longest_s == reading_s)
    return "Copying bytes takes most of the time: load fewer --columns or shorter crops, or add CPUs.";
  if (longest_s == stages.decode_s) return on_decoding(result, dataset);
  if (longest_s == stages.augment_s && !options.transforms.empty()) {
    const auto slowest =
        std::ranges::max_element(stages.transform_s, {}, [](const auto& entry) { return entry.second; });
    if (slowest != stages.transform_s.end())
      return fmt::format("The transforms take most of the time, and {} the most of them: add CPUs.",
                         slowest->first);
  }
  if (longest_s == stages.augment_s)
    return "Augmenting takes most of the time: set levels and drop silence once with `shardwave prepare`, or "
           "add CPUs.";
  return "Filling the batches takes most of the time: leave types and layouts as they are stored, or add "
         "CPUs.";
}

}  // namespace shardwave
