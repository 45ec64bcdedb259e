#include "shardwave/loaders/engine.h"

#include <fmt/core.h>

#include <algorithm>
#include <new>
#include <system_error>
#include <utility>

#include "shardwave/dataio/core/byte_size.h"
#include "shardwave/dataio/core/threads.h"
#include "shardwave/loaders/batching/batch_builder.h"
#include "shardwave/loaders/state/checksums_ahead.h"
#include "shardwave/loaders/state/loader_state.h"

namespace shardwave {
namespace {

[[noreturn]] void throw_no_memory(std::int64_t step) {
  throw UsageError({}, fmt::format("the batch of step {} does not fit in this process's memory", step),
                   fmt::format("lower {}, {}, the batch size or {}, or raise the limit (ulimit -v)",
                               option("seconds"), option("max_seconds"), option("prefetch_batches")));
}

}  // namespace

/// The batches that are being made from one step on.
struct Engine::Running {
  Running(Engine& engine, std::int64_t step)
      : sampler(engine.sampler_),
        next_step(step),
        steps{engine.settings_, engine.form_, engine.fields_, *sampler},
        builder(steps, engine.supply_->storage(), engine.activities_),
        fetching(*engine.supply_, FetchPlanner(steps, plan_of(engine)),
                 job_identity(engine.settings_, engine.form_.audio), step,
                 engine.settings_.options.io_threads),
        prefetcher(builder, step,
                   {engine.settings_.options.threads.value_or(1), engine.settings_.options.prefetch_batches},
                   &fetching) {}

  static FetchPlan plan_of(const Engine& engine) {
    const Demand demand(engine.settings_, engine.form_, *engine.sampler_);
    const NodeCache* cache = engine.supply_->cache();
    return cache == nullptr ? demand.plan_for_memory() : demand.plan_for_cache(cache->capacity_bytes());
  }

  std::shared_ptr<const Sampler> sampler;
  /// -1 after a fault.
  std::int64_t next_step;
  StepPlanner steps;
  BatchBuilder builder;
  FetchAhead fetching;
  Prefetcher prefetcher;
};

Engine::Engine(const std::vector<LoaderSource>& mixture, const LoaderOptions& options)
    : settings_(resolve_settings(mixture, options)), form_(batch_form_of(settings_)), fields_(settings_) {
  check_transcripts(settings_, form_);
  set_order(fresh_choices(settings_), no_changes(settings_.weights, settings_.sources.size()));
  open_supply();
}

Engine::~Engine() = default;

void Engine::open_supply() {
  const LoaderOptions& options = settings_.options;
  const auto megabytes = [](std::uint64_t bytes) { return (bytes + 999'999) / 1'000'000; };
  if (const CacheSizes sizes = cache_sizes(); options.cache_limit && *options.cache_limit < sizes.least) {
    throw UsageError({.file = options.cache_dir},
                     fmt::format("a {} of {} cannot hold the batches that this node has in the making",
                                 option("cache_limit"), human_bytes(*options.cache_limit)),
                     fmt::format("raise it to {}MB at least, or to {}MB to keep the node's whole share",
                                 megabytes(sizes.least), megabytes(sizes.whole_share)));
  }
  supply_ = std::make_unique<Supply>(options, activities_,
                                     !std::ranges::all_of(settings_.all_sources(), &OpenSource::is_scanned));
  const NodeCache* cache = supply_->cache();
  const std::uint64_t needed = Demand(settings_, form_, *sampler_).working_bytes();
  if (cache == nullptr || cache->capacity_bytes() >= needed) return;
  options.observer.warn(
      fmt::format("{}: its disk or another job's limit leaves the cache {} of the {} that it needs, so most "
                  "reads go to the source",
                  options.cache_dir.native(), human_bytes(cache->capacity_bytes()), human_bytes(needed)));
}

void Engine::set_order(OrderChoices choices, Changes changes) {
  // It throws if a batch would be too large.
  for (const ColumnForm& column : form_.columns)
    most_bytes_of(column, form_, choices.buckets, settings_.ranks);
  sampler_ = std::make_shared<Sampler>(settings_, std::move(choices), std::move(changes));
}

void Engine::change_order(Changes changes, std::int64_t from_step) {
  sampler_ = std::make_shared<Sampler>(settings_, sampler_->choices(), std::move(changes),
                                       Schedule::Earlier{&sampler_->schedule(), from_step});
}

Engine::Running& Engine::running_at(std::int64_t step) {
  if (running_ && running_->sampler == sampler_ && running_->next_step == step) return *running_;
  // The old threads may be stuck in a read, which the new ones must not wait for.
  std::erase_if(retiring_, [](const std::future<void>& done) {
    return done.wait_for(std::chrono::seconds(0)) == std::future_status::ready;
  });
  try {
    if (running_)
      retiring_.push_back(
          std::async(std::launch::async, [old = std::move(running_)]() mutable { old.reset(); }));
    running_ = std::make_unique<Running>(*this, step);
  } catch (const std::system_error& error) {
    throw_no_thread(error);
  } catch (const std::bad_alloc&) {
    throw_no_memory(step);
  }
  return *running_;
}

bool Engine::wait(std::int64_t step, std::chrono::milliseconds patience) {
  return running_at(step).prefetcher.wait(patience);
}

Batch Engine::take(std::int64_t step) {
  Running& running = running_at(step);
  running.next_step = -1;
  try {
    Batch batch = running.prefetcher.take();
    running.next_step = step + 1;
    if (!checksumming_) checksumming_ = start_checksums(settings_);
    return batch;
  } catch (const std::bad_alloc&) {
    throw_no_memory(step);
  }
}

void Engine::stop() {
  checksumming_.reset();
  running_.reset();
  retiring_.clear();
}

CacheSizes Engine::cache_sizes() const { return Demand(settings_, form_, *sampler_).sizes(); }

}  // namespace shardwave
