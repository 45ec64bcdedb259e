#include "shardwave/loaders/loader.h"

#include <fmt/core.h>

#include <utility>

#include "shardwave/dataio/core/byte_size.h"
#include "shardwave/dataio/core/json.h"
#include "shardwave/dataio/io/retrying_storage.h"
#include "shardwave/loaders/fetch_planner.h"
#include "shardwave/loaders/loader_state.h"
#include "shardwave/sharder/cache/node_cache.h"

namespace shardwave {
namespace {

void check_cache_limit(const LoaderOptions& options, const CacheDemand& demand) {
  if (options.cache_dir.empty())
    throw UsageError({}, "cache_limit is set, but cache_dir is not", "set both or neither");
  const auto megabytes_for = [](std::uint64_t capacity) {
    return (NodeCache::limit_for(capacity) + 999'999) / 1'000'000;
  };
  if (options.cache_limit >= NodeCache::limit_for(demand.working_bytes())) return;
  throw UsageError({.file = options.cache_dir},
                   fmt::format("a cache_limit of {} cannot hold the batches that this node has in the making",
                               human_bytes(options.cache_limit.value_or(0))),
                   fmt::format("raise it to {}MB at least, or to {}MB to keep the node's whole share",
                               megabytes_for(demand.working_bytes()), megabytes_for(demand.share_bytes())));
}

}  // namespace

struct Loader::State {
  /// The batches that are being made from `position` on.
  struct Running {
    explicit Running(const State& state)
        : crops(state.storage(), Order(state.settings.order), state.settings.crops),
          fetching(state.fetch_for(crops)),
          prefetcher(crops, state.position.step, state.settings.limits, fetching.get()) {}
    Crops crops;
    std::unique_ptr<FetchAhead> fetching;
    Prefetcher prefetcher;
  };

  State(Dataset opened, const LoaderOptions& options)
      : dataset(std::move(opened)),
        settings(resolve_settings(dataset, options)),
        origin(*options.storage, options.observer) {
    if (options.cache_limit) check_cache_limit(options, cache_demand_of(dataset, settings));
    if (options.cache_dir.empty()) return;
    cache.emplace(options.cache_dir, origin, CacheOptions{options.cache_limit, options.observer});
    if (const std::uint64_t needed = cache_demand_of(dataset, settings).working_bytes();
        cache->capacity_bytes() < needed) {
      options.observer.warn(
          fmt::format("{}: its disk or another job's limit leaves the cache {} of the {} that it needs, so "
                      "most reads go to the source",
                      options.cache_dir.native(), human_bytes(cache->capacity_bytes()), human_bytes(needed)));
    }
  }

  const Storage& storage() const { return cache ? static_cast<const Storage&>(*cache) : origin; }

  std::unique_ptr<FetchAhead> fetch_for(const Crops& crops) const {
    if (!cache) return nullptr;
    const CachePlan plan = plan_cache(cache_demand_of(dataset, settings), cache->capacity_bytes());
    const FetchAhead::Settings fetching{.job = checksum(to_text(to_state({}, settings))),
                                        .first_step = position.step,
                                        .steps_ahead = plan.steps_ahead,
                                        .threads = settings.io_threads};
    return std::make_unique<FetchAhead>(*cache, FetchPlanner(crops, plan), fetching);
  }

  Dataset dataset;
  LoaderSettings settings;
  RetryingStorage origin;
  std::optional<NodeCache> cache;
  LoaderPosition position;
  std::unique_ptr<Running> running;
};

Loader::Loader(const std::string& source, const LoaderOptions& options)
    : Loader(Dataset(source, {.split = options.split, .root = options.root, .observer = options.observer}),
             options) {}

Loader::Loader(Dataset dataset, const LoaderOptions& options)
    : state_(std::make_unique<State>(std::move(dataset), options)) {}

Loader::Loader(Loader&&) noexcept = default;
Loader& Loader::operator=(Loader&&) noexcept = default;
Loader::~Loader() = default;

std::optional<Batch> Loader::next() {
  if (std::exchange(state_->position.at_epoch_end, false)) return std::nullopt;
  Batch batch = next_endless();
  state_->position.at_epoch_end = step() % steps_per_epoch() == 0;
  return batch;
}

Batch Loader::next_endless() {
  if (!state_->running) state_->running = std::make_unique<State::Running>(*state_);
  try {
    Batch batch = state_->running->prefetcher.take();
    state_->position = {.step = batch.step + 1};
    return batch;
  } catch (...) {
    state_->running.reset();  // So that the next call tries the batch again.
    throw;
  }
}

std::int64_t Loader::step() const { return state_->position.step; }

void Loader::seek(std::int64_t step) {
  if (step < 0 || step > kLastStep)
    throw UsageError({}, fmt::format("there is no step {}", step), "steps count from 0");
  if (step != state_->position.step) state_->running.reset();
  state_->position = {.step = step};
}

Json Loader::state_dict() const { return to_state(state_->position, state_->settings); }

void Loader::load_state_dict(const Json& state) {
  const RestoredState restored = from_state(state, state_->settings);
  state_->running.reset();
  state_->position = restored.position;
  state_->settings.order = restored.order;
}

std::int64_t Loader::steps_per_epoch() const {
  return static_cast<std::int64_t>(Order(state_->settings.order).steps_per_epoch());
}

int Loader::sample_rate() const { return state_->settings.crops.cropped.audio.sample_rate.value_or(0); }

int Loader::channels() const { return state_->settings.crops.cropped.audio.channels.value_or(0); }

const Dataset& Loader::dataset() const { return state_->dataset; }

}  // namespace shardwave
