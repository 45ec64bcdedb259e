#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>

#include "shardwave/dataio/core/json_fwd.h"
#include "shardwave/dataio/dataset.h"
#include "shardwave/loaders/batch.h"
#include "shardwave/loaders/loader_options.h"

namespace shardwave {

/// Delivers one rank's batches in order, made ahead on threads of its own. Rows and crops depend on the seed,
/// the global batch size and the step, never on ranks, threads or the cache. One caller at a time.
class Loader {
 public:
  /// Checks the options and the data's index. Threads start, and audio is read, from the first next() on.
  Loader(const std::string& source, const LoaderOptions& options);
  /// For a dataset that is already open; `options.split` and `options.root` are not used.
  Loader(Dataset dataset, const LoaderOptions& options);
  Loader(Loader&&) noexcept;
  Loader& operator=(Loader&&) noexcept;
  ~Loader();

  /// The next batch, or nothing once at the end of each epoch; the call after that starts the next epoch.
  /// A fault in a row is thrown when its batch is due, and the position stays where it was.
  std::optional<Batch> next();

  /// Like next(), but goes straight on over the ends of epochs.
  Batch next_endless();

  /// The step that the next batch will have.
  std::int64_t step() const;
  /// Moves there in constant time.
  void seek(std::int64_t step);

  /// The position, with the settings and the identity of the data that give it meaning. The same on all
  /// ranks.
  Json state_dict() const;
  /// Throws UsageError, naming what differs, for a state from other data or settings. Any world size will do.
  void load_state_dict(const Json& state);

  std::int64_t steps_per_epoch() const;
  /// Both are 0 if no column is audio.
  int sample_rate() const;
  int channels() const;
  const Dataset& dataset() const;

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace shardwave
