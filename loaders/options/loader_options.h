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
#include "shardwave/dataio/core/progress.h"
#include "shardwave/dataio/dataset.h"
#include "shardwave/dataio/io/storage.h"
#include "shardwave/dataio/options/option.h"
#include "shardwave/loaders/options/class_names.h"
#include "shardwave/loaders/transforms/transform_list.h"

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

/// Each has a line of help in its row of options_of(), and docs/loader.md tells more.
struct LoaderOptions {
  std::string split = "train";
  std::filesystem::path root;
  std::vector<std::string> columns;

  /// Set one of these two, or of the two budgets of seconds below: for each rank, or over all ranks. The
  /// order depends only on the second.
  std::optional<std::int64_t> batch_size;
  std::optional<std::int64_t> global_batch_size;
  std::uint64_t seed = 0;
  int crops_per_row = 1;

  std::optional<double> seconds;
  std::optional<int> sample_rate;
  std::optional<int> channels;
  ResamplerKind resampler = ResamplerKind::kAuto;

  std::filesystem::path cache_dir;
  /// In bytes. Unset: nine tenths of what its disk has room for.
  std::optional<std::uint64_t> cache_limit;
  /// Where the source's bytes come from. It outlives the loader.
  const Storage* storage = &local_storage();

  std::optional<int> rank;
  std::optional<int> world_size;

  std::optional<int> threads;
  int io_threads = 256;
  int prefetch_batches = 4;

  Observer observer;

  std::vector<std::string> where;
  std::optional<double> min_seconds;
  std::optional<double> max_seconds;
  std::filesystem::path exclude;

  Shuffle shuffle = Shuffle::kLanes;
  bool replacement = false;
  bool by_duration = false;
  bool evaluate = false;
  bool endless = false;
  std::optional<std::int64_t> epoch_steps;

  std::optional<double> batch_seconds;
  std::optional<double> global_batch_seconds;
  /// Their global sizes are multiples of this. Unset: the world size with `batch_seconds`, else 1.
  std::optional<std::int64_t> batch_multiple;
  double bucket_padding = 0.08;

  std::optional<std::int64_t> frames;
  /// Those of `columns` that do not run in the clip's time, such as features of its text. Never cropped.
  /// A transcript, be it a column or a text field, must be named here to stand beside cropped rows.
  std::vector<std::string> whole_columns;
  Layout layout = Layout::kStored;
  std::map<std::string, DType> dtypes;
  std::vector<std::string> text_fields;
  std::vector<std::string> number_fields;

  std::vector<double> speeds;
  std::optional<double> silence_db;
  std::optional<double> peak_db;
  std::optional<double> loudness_lufs;
  std::optional<std::pair<double, double>> gain_db;
  double polarity_probability = 0;
  double channel_swap_probability = 0;

  OnBadRow on_bad_row = OnBadRow::kFail;
  /// Different bad rows, counted over all who share `bad_row_log`, or without one in this loader.
  std::int64_t bad_row_budget = 100;
  std::filesystem::path bad_row_log;
  bool check_finite = true;
  double stall_seconds = 60;
  std::optional<double> timeout_seconds;

  /// Gives the memory for a column of a batch, pinned for instance, in place of the loader's own buffers. It
  /// is called on the loader's threads, and may return null to leave it to them this time.
  std::function<std::shared_ptr<std::byte>(std::size_t bytes)> allocate;

  /// Applied in turn, after the augmentations above. docs/transforms.md has them, and tells how to write one.
  TransformList transforms;
  bool augment_evaluation = false;
  std::optional<int> views;

  // docs/labels.md tells of these.
  std::vector<std::string> class_fields;
  ClassNames classes;
  std::string class_separator;
  std::vector<std::string> caption_fields;
  std::string balance;
  std::optional<double> weight_power;
};

/// Differences from a saved state that are meant. They hold from its step on, and later states record them.
struct ResumeOptions {
  /// Another version of a dataset, or other columns or filters. A source whose rows differ begins a new pass.
  bool new_data = false;
  bool new_weights = false;
  bool new_transforms = false;
};

inline constexpr std::int64_t kLargestBatch = 1 << 30;

/// A row for each member that is a plain value, under that member's name.
OptionTable options_of(LoaderOptions& options);
/// From an object with those names. Enums and types go by name ("uniform", "float16"), a size may be "20GB",
/// one string serves for a list of one, and null leaves the default. Throws UsageError for an unknown key or
/// a wrong value.
LoaderOptions loader_options_from(const Json& object);
/// All that loader_options_from() takes.
Json to_json(LoaderOptions options);
const Json& default_loader_options();
/// With the ranks decided and the batch given over all ranks. Throws UsageError for values that make no sense
/// on any data, alone or together.
LoaderOptions checked(LoaderOptions options);
/// With the options of that effect at their defaults.
LoaderOptions without_effect(Effect effect, LoaderOptions options);

}  // namespace shardwave
