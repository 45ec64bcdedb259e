#include "shardwave/loaders/loader_settings.h"

#include <fmt/core.h>

#include <set>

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

/// Also refuses columns whose names, or those of their lengths, a batch has for something else.
void check_batch(const CroppedColumns& cropped, std::int64_t batch_size) {
  std::set<std::string> names{"row", "start_s"};
  for (const auto& column : cropped.columns) {
    const CroppedColumn::Form& form = column->form();
    if (!names.insert(form.name).second || !names.insert(form.name + "_length").second) {
      throw UsageError({},
                       fmt::format("a batch would have two arrays called '{0}' or '{0}_length'", form.name),
                       "choose other columns");
    }
    auto bytes = static_cast<double>(batch_size) * static_cast<double>(size_of(form.dtype));
    for (const std::int64_t length : form.shape) bytes *= static_cast<double>(length);
    if (bytes > kMaxArrayBytes) {
      throw UsageError({}, fmt::format("a batch would pass the limit of {} GiB", kMaxArrayBytes >> 30U),
                       "lower seconds or the batch size");
    }
  }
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
  const CroppedColumns cropped = cropped_columns(dataset, options);
  check_batch(cropped, slots.count);
  std::uint64_t stored_bytes = 0;
  std::uint64_t identity = 0;
  for (const auto& column : cropped.columns) {
    stored_bytes += column->form().stored->stored_bytes();
    identity += checksum(column->form().name, column->form().stored->identity());
  }
  OrderSettings order =
      order_settings_for(options.seed, dataset.rows(), stored_bytes, static_cast<std::uint64_t>(order_size));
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
          .seconds = options.seconds,
          .rows = order.rows - order.surplus_rows,
          .order = order,
          .crops = {.cropped = cropped,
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
  CacheDemand demand{.order = settings.order,
                     .columns = static_cast<int>(settings.crops.cropped.columns.size()),
                     .node_slots = settings.node_slots,
                     .prefetch_batches = settings.limits.batches};
  for (const auto& column : settings.crops.cropped.columns) {
    const double row_bytes =
        static_cast<double>(column->form().stored->stored_bytes()) / static_cast<double>(dataset.rows());
    demand.row_bytes += row_bytes;
    demand.crop_bytes += row_bytes * column->form().share_in_crop;
  }
  return demand;
}

}  // namespace shardwave
