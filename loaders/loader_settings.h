#pragma once

#include <cstdint>

#include "shardwave/dataio/dataset.h"
#include "shardwave/loaders/cache_plan.h"
#include "shardwave/loaders/loader_options.h"
#include "shardwave/loaders/order/order.h"
#include "shardwave/loaders/pipeline/crops.h"
#include "shardwave/loaders/pipeline/prefetcher.h"

namespace shardwave {

/// LoaderOptions, checked, and with all that was left unset decided.
struct LoaderSettings {
  std::uint64_t seed = 0;
  std::int64_t global_batch_size = 0;
  std::optional<double> seconds;
  /// Of the dataset, or of the smallest share if it is staged.
  std::uint64_t rows = 0;
  /// Over a staged share, it and the crops' slots are this node's alone.
  OrderSettings order;
  CropSettings crops;
  Prefetcher::Limits limits;
  int io_threads = 1;
  /// The slots of all ranks on this node.
  std::int64_t node_slots = 0;
  std::uint64_t data_identity = 0;
};

/// Throws UsageError for options that make no sense, and DataError if a row is known to be unreadable.
LoaderSettings resolve_settings(const Dataset& dataset, const LoaderOptions& options);

CacheDemand cache_demand_of(const Dataset& dataset, const LoaderSettings& settings);

}  // namespace shardwave
