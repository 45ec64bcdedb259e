#include "shardwave/loaders/loader.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <iterator>
#include <shared_mutex>
#include <utility>

#include "shardwave/dataio/core/text.h"
#include "shardwave/dataio/index/opening.h"
#include "shardwave/dataio/index/sweep.h"
#include "shardwave/loaders/abandon.h"
#include "shardwave/loaders/bad_row_ledger.h"
#include "shardwave/loaders/change_guard.h"
#include "shardwave/loaders/engine.h"
#include "shardwave/loaders/plan/step_plan.h"
#include "shardwave/loaders/state/checksums_ahead.h"
#include "shardwave/loaders/state/loader_state.h"
#include "shardwave/loaders/state/own_changes.h"

namespace shardwave {
namespace {

using Clock = std::chrono::steady_clock;
using Seconds = std::chrono::duration<double>;

/// Keeps a thread that was left behind from calling an observer that is gone.
class ObserverGate {
 public:
  LoaderOptions guarding(LoaderOptions options) const {
    options.observer.warn = [shared = shared_, warn = options.observer.warn](std::string_view text) {
      if (const std::shared_lock lock(shared->mutex); shared->is_open) warn(text);
    };
    return options;
  }

  void close() const {
    const std::scoped_lock lock(shared_->mutex);
    shared_->is_open = false;
  }

 private:
  struct Shared {
    std::shared_mutex mutex;
    bool is_open = true;
  };
  std::shared_ptr<Shared> shared_ = std::make_shared<Shared>();
};

std::shared_ptr<Engine> open_engine(const std::vector<LoaderSource>& mixture, const LoaderOptions& options) {
  // What the sources' own opening has learnt of their paths serves here too.
  const std::shared_ptr<SourceWatch> watch = mixture.empty() ? nullptr : mixture.front().dataset.watch();
  const Opening::Scope scope(watch ? watch->shared_opening() : std::make_shared<Opening>(mixture.size()));
  try {
    return std::make_shared<Engine>(mixture, options);
  } catch (const IoError& failure) {
    bool is_noted = false;
    for (const LoaderSource& source : mixture)
      is_noted = note_if_changed(source.dataset.watch().get(), failure.place().file) || is_noted;
    if (is_noted) throw_if_restart_helps(failure);
    throw;
  }
}

Dataset open_lone_source(const std::string& source, const LoaderOptions& options) {
  const Opening::Scope scope(std::make_shared<Opening>(1));
  return Dataset(source, {.split = options.split, .root = options.root, .observer = options.observer});
}

std::vector<LoaderSource> open_for_loader(const DataSpec& spec) {
  const Opening::Scope scope(std::make_shared<Opening>(spec.sources.size()));
  return open_sources(spec);
}

}  // namespace

struct Loader::State {
  State(const std::vector<LoaderSource>& mixture, const LoaderOptions& given)
      : engine(open_engine(mixture, gate.guarding(given))),
        ledger(engine->settings()),
        guard(engine->settings()) {}
  State(const State&) = delete;
  State& operator=(const State&) = delete;

  ~State() {
    // A storage of the caller's may be gone once this returns, so no thread may be left in it.
    if (!engine->is_running() || options().storage != &local_storage()) return;
    try {
      finish_or_abandon([kept = engine] { kept->stop(); }, std::chrono::seconds(2));
      gate.close();
    } catch (const std::exception&) {
      engine->stop();  // No thread could be had.
    }
  }

  const LoaderOptions& options() const { return engine->settings().options; }
  const Changes& changes() const { return engine->sampler().changes(); }
  const Schedule& schedule() const { return engine->sampler().schedule(); }

  /// After so many batches from `from` on.
  LoaderPosition after(const LoaderPosition& from, std::int64_t batches) const {
    if (batches == 0) return from;
    const std::int64_t step = changes().delivered_after(from.step, batches);
    const std::int64_t last = changes().delivered_after(from.step, batches - 1);
    return {step, !options().endless && schedule().epoch_of(step) != schedule().epoch_of(last)};
  }

  void move_to(const LoaderPosition& target) {
    origin =
        position = {changes().delivered_after(target.step, 0), target.at_epoch_end && !options().endless};
    handed_out = 0;
    waited = {};
  }

  /// Takes `changed` for the changes, unless they differ and would alter a step that is past.
  void change(Changes changed, std::int64_t from_step) {
    if (changed == changes()) return;
    if (from_step < position.step || from_step > kLastStep) {
      throw UsageError(
          {}, fmt::format("a change cannot begin at step {}, as the next is {}", from_step, position.step),
          "begin it there or later, or load an earlier state first");
    }
    engine->change_order(std::move(changed), from_step);
    const std::int64_t due = std::exchange(position.step, changes().delivered_after(position.step, 0));
    const bool was_within_epoch =
        due > changes().last_data_change().step && schedule().epoch_of(due - 1) == schedule().epoch_of(due);
    if (was_within_epoch && !options().endless &&
        schedule().epoch_of(position.step) != schedule().epoch_of(due))
      position.at_epoch_end = true;
    has_own_changes = true;
  }

  /// A restarted script makes its changes before it loads a state, and they are meant to hold. A loader that
  /// has been in use goes back to the state alone, and then this is false if that loses any.
  bool add_own_changes(RestoredState& restored, const ResumeOptions& resume) const {
    const LoaderSettings& settings = engine->settings();
    const Weights* unknown = saved_state::unknown_past_weights(restored, changes(), settings);
    Changes all = saved_state::with_own_changes(restored, changes(), settings);
    if (has_loaded || totals.batches > 0) return unknown == nullptr && all == restored.changes;
    restored.changes = std::move(all);
    if (unknown == nullptr) return true;
    const bool begins_now = changes().weights.at(restored.position.step).step == restored.position.step;
    saved_state::take_weights(restored, *unknown, resume.new_weights || begins_now);
    return true;
  }

  /// False if the batch is still not ready, and it is not yet time to give up on it.
  bool wait(Seconds patience) {
    const double stall_s = options().stall_seconds;
    const double timeout_s = options().timeout_seconds.value_or(HUGE_VAL);
    const double warning_s = (std::floor(waited.count() / stall_s) + 1) * stall_s;
    patience = std::min(patience, Seconds(std::min(warning_s, timeout_s)) - waited);
    const Clock::time_point start = Clock::now();
    const bool is_ready = engine->wait(position.step, std::chrono::ceil<std::chrono::milliseconds>(patience));
    const Seconds taken = Clock::now() - start;
    totals.wait_s += taken.count();
    waited = is_ready ? Seconds() : waited + taken;
    if (waited.count() >= timeout_s) return true;
    if (waited.count() >= warning_s) {
      const IoError finding = stall();
      options().observer.warn(
          printable(fmt::format("{}: {}", to_string(finding.place()), finding.finding())));
    }
    return is_ready;
  }

  IoError stall() const {
    const auto slowest = engine->activities().slowest();
    const std::string cause =
        slowest ? fmt::format(", while {} this has taken {:.1f} s", slowest->doing, slowest->seconds) : "";
    return {slowest ? slowest->place : Place{.file = engine->settings().sources[0].dataset.source()},
            fmt::format("no batch for {:.1f} s{}", waited.count(), cause),
            "check the storage, or raise " + option("timeout_seconds")};
  }

  Batch take_from_engine() {
    try {
      return engine->take(position.step);
    } catch (const IoError& failure) {
      guard.explain(failure);
      throw;
    }
  }

  RestoredState restore(const Json& saved, const ResumeOptions& resume) const {
    try {
      return from_state(saved, engine->settings(), engine->form().audio, resume);
    } catch (const IoError& failure) {
      guard.explain(failure);
      throw;
    }
  }

  Batch take() {
    while (!wait(Seconds(HUGE_VAL))) {
    }
    if (waited > Seconds()) {
      const IoError timeout = stall();
      waited = {};
      throw IoError(timeout);
    }
    guard.check(changes());
    Batch batch = take_from_engine();
    guard.start_sweep();
    ledger.enter(batch);
    position = after(position, 1);
    ++handed_out;
    ++totals.batches;
    totals.rows += batch.size;
    totals.substitutions += std::ssize(batch.bad_rows);
    return batch;
  }

  ObserverGate gate;
  std::shared_ptr<Engine> engine;
  BadRowLedger ledger;
  ChangeGuard guard;
  LoaderPosition position;
  /// Where the loader was last moved to, and the batches since.
  LoaderPosition origin;
  std::int64_t handed_out = 0;
  /// For the batch that is due.
  Seconds waited{};
  /// Made since the last state was loaded.
  bool has_own_changes = false;
  bool has_loaded = false;
  LoaderTimings totals;
};

Loader::Loader(const std::string& source, const LoaderOptions& options)
    : Loader(open_lone_source(source, options), options) {}

Loader::Loader(Dataset dataset, const LoaderOptions& options)
    : Loader(std::vector{LoaderSource{std::move(dataset)}}, options) {}

Loader::Loader(const std::vector<LoaderSource>& mixture, const LoaderOptions& options)
    : state_(std::make_unique<State>(mixture, options)) {}

Loader::Loader(const DataSpec& spec) : Loader(open_for_loader(spec), spec.loader) {}

Loader::Loader(Loader&&) noexcept = default;
Loader& Loader::operator=(Loader&&) noexcept = default;
Loader::~Loader() = default;

std::optional<Batch> Loader::next() {
  if (std::exchange(state_->position.at_epoch_end, false)) return std::nullopt;
  return state_->take();
}

Batch Loader::next_endless() {
  Batch batch = state_->take();
  state_->position.at_epoch_end = false;
  return batch;
}

bool Loader::wait(std::chrono::milliseconds patience) {
  return state_->position.at_epoch_end || state_->wait(patience);
}

std::int64_t Loader::step() const { return state_->position.step; }

std::int64_t Loader::epoch() const { return state_->schedule().epoch_of(step()); }

void Loader::seek(std::int64_t step) {
  state_->engine->sampler().check_step(step);
  state_->move_to({.step = step});
}

Json Loader::state_dict() const { return state_dict(state_->handed_out); }

Json Loader::state_dict(std::int64_t consumed) const {
  if (consumed < 0 || consumed > state_->handed_out) {
    throw UsageError({},
                     fmt::format("{} batches cannot have been consumed, as {} were handed out", consumed,
                                 state_->handed_out),
                     "count from when the loader was made, or last moved by seek() or load_state_dict()");
  }
  const Engine& engine = *state_->engine;
  return to_state(consumed == state_->handed_out ? state_->position : state_->after(state_->origin, consumed),
                  engine.settings(), engine.form().audio, engine.sampler(), /*with_checksums=*/true);
}

bool Loader::is_slow_to_save() const { return has_slow_checksums(state_->engine->settings()); }

Json Loader::state_without_checksums() const {
  const Engine& engine = *state_->engine;
  return to_state(state_->position, engine.settings(), engine.form().audio, engine.sampler(),
                  /*with_checksums=*/false);
}

void Loader::load_state_dict(const Json& state, const ResumeOptions& resume) {
  Engine& engine = *state_->engine;
  RestoredState restored = state_->restore(state, resume);
  const bool drops_changes = state_->has_own_changes && !state_->add_own_changes(restored, resume);
  engine.set_order(restored.choices, restored.changes);
  state_->move_to(restored.position);
  state_->has_own_changes = false;
  state_->has_loaded = true;
  if (drops_changes)
    state_->options().observer.warn(
        "the state's exclusions, skips and weights replace those that were set before loading it");
}

void Loader::exclude_rows(const std::vector<std::uint64_t>& rows, std::size_t source,
                          std::optional<std::int64_t> from_step) {
  const LoaderSettings& settings = state_->engine->settings();
  if (source >= settings.sources.size())
    throw UsageError({}, fmt::format("there is no source {} among {}", source, settings.sources.size()),
                     "they count from 0");
  const Dataset& dataset = settings.sources[source].dataset;
  if (settings.node.count > 1) {
    throw UsageError({.file = dataset.source()},
                     "is a staged share, whose row numbers mean other rows on other nodes",
                     "read the whole dataset through a " + option("cache_dir"));
  }
  const std::int64_t first = from_step.value_or(step());
  Changes changed = state_->changes();
  ExcludedRows& excluded = changed.excluded[source];
  for (const std::uint64_t row : rows) {
    if (row >= dataset.rows())
      throw UsageError({.file = dataset.source()},
                       fmt::format("has no row {} among its {}", row, dataset.rows()), "rows count from 0");
    exclude_row(excluded, dataset, row, first);
  }
  state_->change(std::move(changed), first);
}

void Loader::skip_steps(std::int64_t first, std::int64_t end) {
  if (end <= first || end > kLastStep)
    throw UsageError({}, fmt::format("there are no steps from {} up to {}", first, end),
                     "give an end after the first");
  Changes changed = state_->changes();
  changed.skip(first, end);
  state_->change(std::move(changed), first);
}

void Loader::set_weights(const std::vector<double>& weights, std::optional<std::int64_t> from_step) {
  const std::size_t sources = state_->engine->settings().sources.size();
  if (weights.size() != sources)
    throw UsageError({}, fmt::format("{} weights do not fit {} sources", weights.size(), sources),
                     "give one for each");
  if (state_->options().evaluate)
    throw UsageError({}, "an evaluation visits each row once, whatever the weights", "leave them out");
  const std::int64_t first = from_step.value_or(step());
  const Weights whole = whole_weights(weights);
  Changes changed = state_->changes();
  // A later step's are recorded even if they are those in force, which another change may yet replace.
  if (first < 0 || first > step() || changed.weights_at(first) != whole) changed.weights.set(first, whole);
  state_->change(std::move(changed), first);
}

std::vector<PlannedCrop> Loader::plan(std::int64_t step) const {
  const Engine& engine = *state_->engine;
  return planned_crops(engine.settings(), engine.sampler(), &engine.form(), step);
}

std::vector<std::string> Loader::outlines() const {
  std::vector<std::string> outlines;
  const LoaderSettings& settings = state_->engine->settings();
  std::ranges::transform(settings.sources, std::back_inserter(outlines), outline_of);
  for (const OpenSource& source : settings.partner_sources)
    outlines[0] += ", and for a transform " + outline_of(source);
  return outlines;
}

CacheSizes Loader::cache_sizes() const { return state_->engine->cache_sizes(); }

LoaderTimings Loader::timings() const {
  const Activities& activities = state_->engine->activities();
  LoaderTimings timings = state_->totals;
  timings.source_bytes = state_->engine->source_bytes();
  timings.fetch_s = activities.seconds_in(Stage::kFetch);
  timings.read_s = activities.seconds_in(Stage::kRead);
  timings.decode_s = activities.seconds_in(Stage::kDecode);
  timings.augment_s = activities.seconds_in(Stage::kAugment);
  timings.convert_s = activities.seconds_in(Stage::kConvert);
  timings.threads = state_->options().threads.value_or(1);
  timings.transform_s = state_->engine->settings().transforms.seconds();
  return timings;
}

std::int64_t Loader::steps_per_epoch() const { return state_->schedule().steps_per_epoch(); }

int Loader::sample_rate() const { return state_->engine->form().audio.sample_rate.value_or(0); }

int Loader::channels() const { return state_->engine->form().audio.channels.value_or(0); }

const std::vector<std::string>& Loader::audio_columns() const {
  return state_->engine->settings().transforms.form().audio;
}

const std::vector<std::string>& Loader::classes(const std::string& field) const {
  const LoaderSettings& settings = state_->engine->settings();
  if (const auto found = settings.classes.find(field); found != settings.classes.end())
    return found->second.names;
  throw UsageError({}, fmt::format("'{}' is no class field", excerpt(field)),
                   "name it in " + option("class_fields"));
}

const Dataset& Loader::dataset() const { return state_->engine->settings().sources[0].dataset; }

}  // namespace shardwave
