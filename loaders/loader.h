#pragma once

#include <chrono>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "shardwave/dataio/core/json_fwd.h"
#include "shardwave/dataio/dataset.h"
#include "shardwave/loaders/batching/batch.h"
#include "shardwave/loaders/options/data_spec.h"
#include "shardwave/loaders/options/loader_reports.h"

namespace shardwave {

/// Delivers one rank's batches in order, made ahead on threads of its own. Rows and crops depend on the seed,
/// the global batch size and the step, never on ranks, threads or the cache. One caller at a time.
class Loader {
 public:
  /// Checks the options and the data's index. Threads start, and audio is read, from the first next() on.
  Loader(const std::string& source, const LoaderOptions& options);
  /// For datasets that are already open; `options.split` and `options.root` are not used. A Dataset checks
  /// more of its files as it opens than a loader does, so many ranks start sooner with the other
  /// constructors.
  Loader(Dataset dataset, const LoaderOptions& options);
  Loader(const std::vector<LoaderSource>& mixture, const LoaderOptions& options);
  explicit Loader(const DataSpec& spec);
  Loader(Loader&&) noexcept;
  Loader& operator=(Loader&&) noexcept;
  /// Does not wait long for a read of a local file that hangs.
  ~Loader();

  /// The next batch, or nothing once at the end of each epoch; the call after that starts the next epoch.
  /// A fault in a row is thrown when its batch is due, and the position stays where it was.
  std::optional<Batch> next();
  /// Like next(), but goes straight on over the ends of epochs.
  Batch next_endless();
  /// True as soon as next() would not have to wait. For callers who look for signals in between.
  bool wait(std::chrono::milliseconds patience);

  /// The step that the next batch will have.
  std::int64_t step() const;
  std::int64_t epoch() const;
  /// Moves there in constant time.
  void seek(std::int64_t step);

  /// The position, with the settings and the identity of the data that give it meaning. The same on all
  /// ranks.
  Json state_dict() const;
  /// For a wrapper that takes batches ahead of their use: the state as it was when so many had been handed
  /// out, counted since the loader was made or last moved by seek() or load_state_dict().
  Json state_dict(std::int64_t consumed) const;
  /// Whether state_dict() may have to wait for a pass over many files that were never indexed.
  bool is_slow_to_save() const;
  /// It reads nothing, but cannot tell later that files of the same names and sizes have other bytes.
  Json state_without_checksums() const;
  /// Throws UsageError, naming what differs, for a state from other data or settings. Any world size will do.
  /// Changes that were made before it hold on if the loader is new; otherwise the state's replace them.
  void load_state_dict(const Json& state, const ResumeOptions& resume = {});

  // Deliberate changes, which the state records. All ranks must make the same. None may reach back before
  // step(), which is the default of `from_step`. Making one again changes nothing.
  /// Other rows take their slots, and all else stays as it was.
  void exclude_rows(const std::vector<std::uint64_t>& rows, std::size_t source = 0,
                    std::optional<std::int64_t> from_step = {});
  /// The steps from `first` up to `end` are never delivered.
  void skip_steps(std::int64_t first, std::int64_t end);
  void set_weights(const std::vector<double>& weights, std::optional<std::int64_t> from_step = {});

  /// What this rank draws at a step, from the index alone: before any bad row or silent crop is replaced.
  /// Nothing for a step that is skipped.
  std::vector<PlannedCrop> plan(std::int64_t step) const;
  /// A short text for each source, for ranks to compare: with different ones they would run different orders.
  std::vector<std::string> outlines() const;
  CacheSizes cache_sizes() const;
  LoaderTimings timings() const;

  std::int64_t steps_per_epoch() const;
  /// Both are 0 if no column is audio.
  int sample_rate() const;
  int channels() const;
  /// The batch's arrays that are audio at that rate, with those that transforms add.
  const std::vector<std::string>& audio_columns() const;
  /// The names of the classes of one of the `class_fields`, in the order of their numbers.
  const std::vector<std::string>& classes(const std::string& field) const;
  /// Of a mixture, the first.
  const Dataset& dataset() const;

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace shardwave
