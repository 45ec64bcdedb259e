#include "shardwave/loaders/options/loader_options.h"

#include "shardwave/dataio/arrays/cast.h"
#include "shardwave/dataio/core/limits.h"

namespace shardwave {
namespace {

/// Unlike an Option alone, a row of this table cannot leave out its effect.
struct LoaderOption : Option {
  template <class Member>
  LoaderOption(Member& member, const char* its_id, Effect its_effect, const char* its_help,
               Allowed limits = {})
      : Option(member, its_id, its_help, std::move(limits), its_effect) {}
};

}  // namespace

OptionTable options_of(LoaderOptions& options) {
  using enum Effect;
  const Allowed batch{1, kLargestBatch};
  const Allowed level{-200, 200};
  // clang-format off
  const std::initializer_list<LoaderOption> rows{
      {options.split, "split", kNone, "The split of a source that is given as a path"},
      {options.root, "root", kNone, "Where the relative paths in its manifest start"},
      // A state has these two as the global ones, and the filters as the rows that they keep.
      {options.batch_size, "batch_size", kNone, "Rows in a batch on each rank", batch},
      {options.batch_seconds, "batch_seconds", kNone,
       "In place of a size: the seconds in a batch of rows of like duration, on each rank", {1e-6, 1e9}},
      {options.global_batch_size, "global_batch_size", kSamples, "Rows in a batch over all ranks", batch},
      {options.global_batch_seconds, "global_batch_seconds", kSamples,
       "The seconds in a batch over all ranks, with its padding", {1e-6, 1e15}},
      {options.batch_multiple, "batch_multiple", kSamples,
       "Global batches that are sized by seconds have a multiple of so many rows", batch},
      {options.bucket_padding, "bucket_padding", kSamples,
       "The fraction of padding that batches sized by seconds may have", {0, 1}},
      {options.seed, "seed", kSamples, "The seed of the order, the crops and the augmentations"},
      {options.crops_per_row, "crops_per_row", kDraws,
       "How many random crops each row gives in an epoch, a few steps apart", {1, 1 << 16}},
      {options.columns, "columns", kSamples, "Read only these columns. Default: all audio and arrays"},
      {options.whole_columns, "whole_columns", kSamples, "Columns and texts that are never cropped"},
      {options.sample_rate, "sample_rate", kSamples, "Resample audio to this rate", {1, kMaxSampleRateHz}},
      {options.seconds, "seconds", kSamples, "The length of each crop. Without it, rows come whole"},
      {options.frames, "frames", kSamples, "The length of each crop in frames of the first column", {1, 1e12}},
      {options.channels, "channels", kSamples, "Mix audio to so many channels", {1, kMaxChannels}},
      {options.resampler, "resampler", kSamples, "Which resampler to use", {.choices = resampler_names()}},
      {options.shuffle, "shuffle", kSamples, "How rows are shuffled", {.choices = {"lanes", "uniform", "none"}}},
      {options.replacement, "replacement", kDraws, "Draw rows with replacement"},
      {options.by_duration, "by_duration", kDraws, "Draw rows in proportion to their duration"},
      {options.evaluate, "evaluate", kSamples, "Give each row once over all ranks, in order and with a mask"},
      {options.balance, "balance", kDraws, "Draw each class of this field equally often"},
      {options.weight_power, "weight_power", kDraws, "Weight the sources of a mixture by this power of their hours", {0, 4}},
      {options.views, "views", kSamples, "Give each row so many times, each with its own crop and transforms", {1, 256}},
      {options.epoch_steps, "epoch_steps", kDraws, "The steps in an epoch. Default: one pass", {1, 1e18}},
      {options.endless, "endless", kNone, "Go straight on over the ends of epochs"},

      {options.where, "where", kNone, "Keep the rows that meet each condition, such as `lang=en`, `snr>=20` or `lang in de,fr`",
       {.is_repeated = true}},
      {options.min_seconds, "min_seconds", kNone, "Keep the rows that last at least so long", {0, 1e9}},
      {options.max_seconds, "max_seconds", kNone, "Keep the rows that last at most so long", {0, 1e9}},
      {options.exclude, "exclude", kNone, "A file that lists rows to leave out, such as `verify` writes"},

      {options.speeds, "speeds", kAugmentation, "Play each crop at one of these speeds", {0.25, 4}},
      {options.silence_db, "silence_db", kSamples, "Draw a crop again if it stays below this level", {-200, 0}},
      {options.peak_db, "peak_db", kSamples, "Bring each crop's peak to this level", level},
      {options.loudness_lufs, "loudness_lufs", kSamples, "Bring each crop to this EBU R128 loudness", {-70, 0}},
      {options.gain_db, "gain_db", kAugmentation, "Apply a random gain between these two", level},
      {options.polarity_probability, "polarity_probability", kAugmentation,
       "The chance that a crop is negated", {0, 1}},
      {options.channel_swap_probability, "channel_swap_probability", kAugmentation,
       "The chance that its first two channels are exchanged", {0, 1}},
      // A state has these apart, since their sources may move.
      {options.transforms, "transforms", kNone, "What is done to each crop, such as `[{noise: musan/}, {mel: kaldi}]`"},
      {options.augment_evaluation, "augment_evaluation", kSamples, "Keep the augmentations and random transforms in an evaluation"},

      {options.layout, "layout", kNone, "Where each column's time axis goes",
       {.choices = {"stored", "time_first", "time_last"}}},
      {options.dtypes, "dtypes", kNone, "A type for each of these columns or number fields",
       {.choices = dtype_names()}},
      {options.text_fields, "text_fields", kNone, "Fields to deliver as text"},
      {options.number_fields, "number_fields", kNone, "Fields with a number or a list of them, to deliver as float64"},
      {options.class_fields, "class_fields", kNone, "Fields to deliver as the number of their class, or for lists as multi-hot rows"},
      {options.classes, "classes", kNone, "The classes of the class fields. Default: all that the source has, sorted"},
      {options.class_separator, "class_separator", kNone, "What stands between several labels in one text, or `none`"},
      {options.caption_fields, "caption_fields", kNone, "Fields with captions, of which one is delivered at random as `caption`"},

      {options.on_bad_row, "on_bad_row", kNone, "Whether a bad row is an error, or another takes its place",
       {.choices = {"fail", "substitute"}}},
      {options.bad_row_budget, "bad_row_budget", kNone, "How many bad rows may be replaced", {.least = 0}},
      {options.bad_row_log, "bad_row_log", kNone, "A file in which all ranks list the rows that they replace"},
      {options.check_finite, "check_finite", kNone, "Whether NaN or infinity in an array makes its row bad"},

      {options.cache_dir, "cache_dir", kNone, "Read through a cache in this folder on the node's disk"},
      {options.cache_limit, "cache_limit", kNone,
       "The cache's size, such as `500GB`. Default: nine tenths of the room", {.is_size = true}},
      {options.rank, "rank", kNone, "This rank. Default: the launcher's"},
      {options.world_size, "world_size", kNone, "The number of ranks. Default: the launcher's", {1, 1 << 24}},
      {options.threads, "threads", kNone, "Threads that decode. Default: the rank's part of the CPUs",
       {1, 4096}},
      {options.io_threads, "io_threads", kNone, "The most threads that fetch for coming batches; the loader finds how many it needs", {1, 256}},
      {options.prefetch_batches, "prefetch_batches", kNone, "How many batches are made ahead", {1, 4096}},
      {options.stall_seconds, "stall_seconds", kNone, "Warn after so long without a batch", {0.001, 1e9}},
      {options.timeout_seconds, "timeout_seconds", kNone, "Fail after so long without a batch", {0.001, 1e9}},
  };
  // clang-format on
  return {rows.begin(), rows.end()};
}

LoaderOptions loader_options_from(const Json& object) {
  LoaderOptions options;
  read_options(options_of(options), object);
  return options;
}

Json to_json(LoaderOptions options) { return to_json(options_of(options)); }

const Json& default_loader_options() {
  static const Json defaults = to_json(LoaderOptions());
  return defaults;
}

LoaderOptions without_effect(Effect effect, LoaderOptions options) {
  for (const Option& row : options_of(options)) {
    if (row.effect == effect) row.set(default_loader_options()[row.id]);
  }
  return options;
}

}  // namespace shardwave
