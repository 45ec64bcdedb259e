#pragma once

#include <cstdint>
#include <filesystem>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "shardwave/dataio/audio/convert/resampler.h"
#include "shardwave/dataio/core/json_fwd.h"
#include "shardwave/dataio/core/progress.h"
#include "shardwave/dataio/dataset.h"
#include "shardwave/dataio/io/storage.h"

namespace shardwave {

enum class Shuffle : std::uint8_t {
  kLanes,    ///< Each slot draws from its own part of the data, so a node reads only its share.
  kUniform,  ///< Any two rows may meet in a batch, and in time every node reads everything.
  kNone,
};

enum class Layout : std::uint8_t { kStored, kTimeFirst, kTimeLast };

enum class OnBadRow : std::uint8_t { kFail, kSubstitute };

/// One dataset of a mixture.
struct LoaderSource {
  Dataset dataset;
  /// Its share of the draws, relative to the others. If no source has one, each row of all of them comes once
  /// in an epoch; otherwise unset means 1.
  std::optional<double> weight;
  /// Conditions for this source alone.
  std::vector<std::string> where;
};

/// docs/loader.md explains each.
struct LoaderOptions {
  std::string split = "train";
  /// Where a manifest's relative paths start.
  std::filesystem::path root;
  /// Empty: all audio and arrays.
  std::vector<std::string> columns;

  /// Set one of these two, or of the two budgets of seconds below: for each rank, or over all ranks. The
  /// order depends only on the second.
  std::optional<std::int64_t> batch_size;
  std::optional<std::int64_t> global_batch_size;
  std::uint64_t seed = 0;
  /// Each row gives so many crops in an epoch, within a few batches of each other.
  int crops_per_row = 1;

  /// Length of each crop. Shorter rows are padded with zeros. Unset: whole rows, padded to the longest of
  /// the global batch or of their bucket.
  std::optional<double> seconds;
  /// Unset, these are the dataset's own, which must then be the same in all rows.
  std::optional<int> sample_rate;
  std::optional<int> channels;
  ResamplerKind resampler = ResamplerKind::kAuto;

  /// A folder on this node's disk, shared by its ranks. Empty: read the source directly.
  std::filesystem::path cache_dir;
  /// In bytes. Unset: nine tenths of what its disk has room for.
  std::optional<std::uint64_t> cache_limit;
  /// Where the source's bytes come from. It outlives the loader.
  const Storage* storage = &local_storage();

  /// Unset, these come from the launcher's environment.
  std::optional<int> rank;
  std::optional<int> world_size;

  /// Unset: this rank's share of the node's CPUs.
  std::optional<int> threads;
  /// Threads that wait for the source, so that those which decode need not.
  int io_threads = 4;
  /// Batches made ahead of the caller, which bounds the loader's memory.
  int prefetch_batches = 4;

  Observer observer;

  /// Conditions on fields of the metas, such as "lang=en" or "snr>=20".
  std::vector<std::string> where;
  std::optional<double> min_seconds;
  std::optional<double> max_seconds;
  /// A list of rows to leave out, as `verify` and `bad_row_log` write them.
  std::filesystem::path exclude;

  Shuffle shuffle = Shuffle::kLanes;
  bool replacement = false;
  /// Draws rows in proportion to their duration. An epoch has as many seconds as the data.
  bool by_duration = false;
  /// Each row once over all ranks, in order and with the same crop in every epoch. Batches get a "mask".
  bool evaluate = false;
  /// next() goes straight on over the ends of epochs.
  bool endless = false;
  /// Unset: one pass over the data.
  std::optional<std::int64_t> epoch_steps;

  /// Batches of rows of like duration, which with their padding hold at most so many seconds.
  std::optional<double> batch_seconds;
  std::optional<double> global_batch_seconds;
  /// Their global sizes are multiples of this. Unset: the world size with `batch_seconds`, else 1.
  std::optional<std::int64_t> batch_multiple;
  /// The share of padding that buckets may have. Less takes more buckets.
  double bucket_padding = 0.08;

  /// In place of `seconds`: the length of a crop in frames of the first column, which needs no rate.
  std::optional<std::int64_t> frames;
  /// Those of `columns` that do not run in the clip's time, such as features of its text. Never cropped.
  /// A transcript, be it a column or a text field, must be named here to stand beside cropped rows.
  std::vector<std::string> whole_columns;
  Layout layout = Layout::kStored;
  /// By column or number field.
  std::map<std::string, DType> dtypes;
  /// Fields of the metas, as text and as float64.
  std::vector<std::string> text_fields;
  std::vector<std::string> number_fields;

  /// Each crop is played at one of these.
  std::vector<double> speeds;
  /// A crop whose loudest 50 ms are below this level is drawn again.
  std::optional<double> silence_db;
  /// Set at most one of the two.
  std::optional<double> peak_db;
  std::optional<double> loudness_lufs;
  /// The least and the most.
  std::optional<std::pair<double, double>> gain_db;
  double polarity_probability = 0;
  double channel_swap_probability = 0;

  OnBadRow on_bad_row = OnBadRow::kFail;
  /// Different bad rows, counted over all who share `bad_row_log`, or without one in this loader.
  std::int64_t bad_row_budget = 100;
  std::filesystem::path bad_row_log;
  /// NaN or infinity in an array makes its row bad.
  bool check_finite = true;
  /// After so long without a batch, the observer is told which stage and file hold it up.
  double stall_seconds = 60;
  /// After so long, that is thrown as an IoError.
  std::optional<double> timeout_seconds;

  /// Gives the memory for a column of a batch, pinned for instance, in place of the loader's own buffers. It
  /// is called on the loader's threads, and may return null to leave it to them this time.
  std::function<std::shared_ptr<std::byte>(std::size_t bytes)> allocate;
};

/// Differences from a saved state that are meant. They hold from its step on, and later states record them.
struct ResumeOptions {
  /// Another version of a dataset, or other columns or filters. A source whose rows differ begins a new pass.
  bool new_data = false;
  bool new_weights = false;
};

/// From an object whose keys are the members' names, all but `storage`, `observer` and `allocate`. Enums and
/// types go by name ("uniform", "time_first", "float16"), a size may be "20GB", one string serves for a list
/// of one, and null leaves the default. Throws UsageError for an unknown key or a value of the wrong kind.
LoaderOptions loader_options_from(const Json& object);
/// All that loader_options_from() takes.
Json to_json(const LoaderOptions& options);

}  // namespace shardwave
