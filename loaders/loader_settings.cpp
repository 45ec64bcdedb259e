#include "shardwave/loaders/loader_settings.h"

#include <fmt/core.h>

#include <cmath>
#include <map>

#include "shardwave/dataio/core/error.h"
#include "shardwave/dataio/core/limits.h"
#include "shardwave/sharder/share.h"

namespace shardwave {
namespace {

std::int64_t within(std::int64_t value, const char* name, std::int64_t least, std::int64_t most) {
  if (value < least || value > most) {
    throw UsageError({}, fmt::format("{} cannot be {}", name, value),
                     fmt::format("choose from {} to {}", least, most));
  }
  return value;
}

Ranks ranks_of(const LoaderOptions& options) {
  if (options.rank.has_value() != options.world_size.has_value()) {
    throw UsageError({}, "only one of rank and world_size is set",
                     "set both, or neither to take the launcher's");
  }
  Ranks ranks = ranks_from_environment();
  ranks.world_size =
      static_cast<int>(within(options.world_size.value_or(ranks.world_size), "world_size", 1, 1 << 24));
  ranks.rank = static_cast<int>(within(options.rank.value_or(ranks.rank), "rank", 0, ranks.world_size - 1));
  return ranks;
}

std::int64_t global_batch_size_of(const LoaderOptions& options, const Ranks& ranks) {
  constexpr std::int64_t kLargest = 1 << 30;
  if (options.batch_size && !options.global_batch_size) {
    return within(*options.batch_size, "batch_size", 1, kLargest / ranks.world_size) * ranks.world_size;
  }
  if (options.global_batch_size && !options.batch_size) {
    const std::int64_t size = within(*options.global_batch_size, "global_batch_size", 1, kLargest);
    if (size >= ranks.world_size) return size;
    throw UsageError(
        {},
        fmt::format("a global_batch_size of {} leaves some of the {} ranks no row", size, ranks.world_size),
        "raise it, or use fewer ranks");
  }
  throw UsageError(
      {}, options.batch_size ? "both batch_size and global_batch_size are set" : "no batch size is set",
      "set either batch_size or global_batch_size");
}

int chosen_or_common(const std::optional<int>& chosen, const std::map<int, std::uint64_t>& rows_with,
                     const char* name, const Dataset& dataset) {
  if (chosen) return *chosen;
  if (rows_with.size() == 1) return rows_with.begin()->first;
  throw UsageError({.file = dataset.source()},
                   fmt::format("rows differ in {}, from {} to {}", name, rows_with.begin()->first,
                               rows_with.rbegin()->first),
                   fmt::format("set {}", name));
}

AudioFormat crop_format_of(const Dataset& dataset, const LoaderOptions& options, std::int64_t batch_size) {
  AudioTarget{options.sample_rate, options.channels}.check();
  const AudioSummary& summary = dataset.audio().summary();
  const int rate_hz = chosen_or_common(options.sample_rate, summary.sample_rates_hz, "sample_rate", dataset);
  const int channels = chosen_or_common(options.channels, summary.channels, "channels", dataset);
  const double frames = std::round(options.seconds * rate_hz);
  if (!(frames >= 1)) {
    throw UsageError({}, fmt::format("a crop of {} seconds holds no audio", options.seconds),
                     "raise seconds");
  }
  if (frames * channels * static_cast<double>(batch_size) * sizeof(float) > kMaxArrayBytes) {
    throw UsageError({}, fmt::format("a batch would pass the limit of {} GiB", kMaxArrayBytes >> 30U),
                     "lower seconds or the batch size");
  }
  return {.frames = static_cast<std::int64_t>(frames), .sample_rate_hz = rate_hz, .channels = channels};
}

/// The node whose share `dataset` is, if the job has to divide its batches among such nodes.
Share staged_node_of(const Dataset& dataset, const Ranks& ranks, std::int64_t global_size) {
  const std::optional<NodeShare>& share = dataset.share();
  if (!share || ranks.world_size == 1) return {};
  const Place place{.file = dataset.source()};
  const std::string finding = fmt::format("is the share of node {} of {}", share->node_rank, share->nodes);
  if (ranks.world_size % share->nodes != 0 || global_size % share->nodes != 0) {
    throw UsageError(place,
                     fmt::format("{}, which cannot divide {} ranks and a batch of {} evenly", finding,
                                 ranks.world_size, global_size),
                     "make both a multiple of the nodes, or stage anew");
  }
  if (const int node = ranks.rank / (ranks.world_size / share->nodes); node != share->node_rank) {
    throw UsageError(
        place,
        fmt::format("{}, but rank {} of {} belongs to node {}", finding, ranks.rank, ranks.world_size, node),
        "stage it anew in this job");
  }
  return {share->node_rank, share->nodes};
}

}  // namespace

LoaderSettings resolve_settings(const Dataset& dataset, const LoaderOptions& options) {
  const Ranks ranks = ranks_of(options);
  const std::int64_t global_size = global_batch_size_of(options, ranks);
  const Share node = staged_node_of(dataset, ranks, global_size);
  const std::int64_t order_size = global_size / node.count;
  const int order_ranks = ranks.world_size / node.count;
  const SlotRange slots = slots_of({ranks.rank % order_ranks, order_ranks}, order_size);
  const Prefetcher::Limits limits{
      .threads = static_cast<int>(within(options.threads.value_or(cpus_per_rank(ranks)), "threads", 1, 4096)),
      .batches = static_cast<int>(within(options.prefetch_batches, "prefetch_batches", 1, 4096))};
  if (dataset.rows() == 0)
    throw DataError({.file = dataset.source()}, "has no rows", "name a source with data in it");
  const AudioColumn& audio = dataset.audio();
  audio.require_readable();
  OrderSettings order = order_settings_for(options.seed, dataset.rows(), audio.stored_bytes(),
                                           static_cast<std::uint64_t>(order_size));
  std::uint64_t identity = audio.identity();
  if (const std::optional<NodeShare>& share = dataset.share(); share && node.count > 1) {
    // The state is the same on all nodes, and a local disk has no need of blocks.
    order.block_rows = 1;
    order.seed = RandomKey(options.seed).with("node").with(static_cast<std::uint64_t>(node.index)).bits();
    order.surplus_rows = dataset.rows() > share->fewest_rows ? 1 : 0;
    identity = share->identity;
  }
  order.crops_per_row =
      static_cast<std::uint64_t>(within(options.crops_per_row, "crops_per_row", 1, 1 << 16));
  const std::int64_t most_slots = (global_size + ranks.world_size - 1) / ranks.world_size;
  return {.seed = options.seed,
          .global_batch_size = global_size,
          .rows = order.rows - order.surplus_rows,
          .order = order,
          .crops = {.format = crop_format_of(dataset, options, slots.count),
                    .resampler = options.resampler,
                    .slots = slots,
                    .slots_before = node.index * order_size,
                    .global_size = global_size,
                    .pooled_batches = limits.batches + 2},
          .limits = limits,
          .io_threads = static_cast<int>(within(options.io_threads, "io_threads", 1, 256)),
          .node_slots = std::min(order_size, most_slots * ranks.local_world_size),
          .data_identity = identity};
}

CacheDemand cache_demand_of(const Dataset& dataset, const LoaderSettings& settings) {
  const auto bytes = static_cast<double>(dataset.audio().stored_bytes());
  const double row_bytes = bytes / static_cast<double>(dataset.rows());
  return {.order = settings.order,
          .row_bytes = row_bytes,
          .crop_bytes = std::min(row_bytes,
                                 bytes * settings.crops.format.seconds() / dataset.audio().summary().seconds),
          .node_slots = settings.node_slots,
          .prefetch_batches = settings.limits.batches};
}

}  // namespace shardwave
