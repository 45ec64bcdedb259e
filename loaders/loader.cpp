#include "shardwave/loaders/loader.h"

#include <fmt/core.h>

#include <utility>

#include "shardwave/dataio/core/json.h"
#include "shardwave/loaders/loader_state.h"
#include "shardwave/sharder/cache/node_cache.h"

namespace shardwave {

struct Loader::State {
  /// The batches that are being made from `position` on.
  struct Running {
    explicit Running(const State& state)
        : crops(state.dataset.audio(), state.cache ? *state.cache : local_storage(),
                Order(state.settings.order), state.settings.crops),
          prefetcher(crops, state.position.step, state.settings.limits) {}
    AudioCrops crops;
    Prefetcher prefetcher;
  };

  Dataset dataset;
  LoaderSettings settings;
  std::unique_ptr<Storage> cache;
  LoaderPosition position;
  std::unique_ptr<Running> running;
};

Loader::Loader(const std::string& source, const LoaderOptions& options)
    : Loader(Dataset(source, {.split = options.split, .root = options.root, .observer = options.observer}),
             options) {}

Loader::Loader(Dataset dataset, const LoaderOptions& options) {
  const LoaderSettings settings = resolve_settings(dataset, options);
  state_ = std::make_unique<State>(State{.dataset = std::move(dataset), .settings = settings});
  if (!options.cache_dir.empty()) {
    state_->cache = std::make_unique<NodeCache>(options.cache_dir, local_storage(), options.observer);
  }
}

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

int Loader::sample_rate() const { return state_->settings.crops.format.sample_rate_hz; }

int Loader::channels() const { return state_->settings.crops.format.channels; }

const Dataset& Loader::dataset() const { return state_->dataset; }

}  // namespace shardwave
