#include <fmt/core.h>

#include "shardwave/dataio/core/error.h"
#include "shardwave/dataio/options/given_options.h"
#include "shardwave/sharder/prepare/prepare.h"

namespace shardwave {

OptionTable options_of(PrepareOptions& options) {
  const OptionTable rows{
      {options.columns, "columns", "Take only these columns"},
      {options.exclude, "exclude", "A file that lists rows to leave out, such as `verify` writes"},
      {options.where,
       "where",
       "Keep the rows that meet each condition, such as `lang=en`, `snr>=20` or `lang in de,fr`",
       {.is_repeated = true}},
      {options.min_seconds, "min_seconds", "Keep the rows that last at least so long", {0, 1e9}},
      {options.max_seconds, "max_seconds", "Keep the rows that last at most so long", {0, 1e9}},
      {options.dedupe, "dedupe", "Drop each row whose samples equal an earlier row's"},
      {options.on_bad_row,
       "on_bad_row",
       "Whether a bad row is an error, or is left out",
       {.choices = {"fail", "skip"}}},
      {options.segment_seconds, "segment_seconds", "Cut each row into segments of this length", {0.001, 1e6}},
      {options.keep_tail, "keep_tail", "Keep a row's last segment although it is shorter"},
      {options.whole_columns, "whole_columns", "Transcripts that are meant to go whole with each segment"},
      {options.shuffle_seed, "shuffle_seed", "Write the rows in a random order, from this seed"},
  };
  const OptionTable writing{
      {options.silence_db, "silence_db", "Drop rows or segments that stay below this level", {-200, 0}},
      {options.peak_db, "peak_db", "Bring each row's peak to this level", {-200, 0}},
      {options.loudness_lufs, "loudness_lufs", "Bring each row to this EBU R128 loudness", {-70, 0}},
      {options.val_fraction,
       "val_fraction",
       "The fraction of recordings that go to the split `val`",
       {0, 0.999}},
      {options.group_field, "group_field", "Rows that agree in this field go to the same split"},
      {options.encoding,
       "encoding",
       "How audio is stored",
       {.choices = {"auto", "pcm16", "float32", "flac", "flac24", "keep", "hdf5", "memmap"}}},
      {options.shard_bytes,
       "shard_bytes",
       "The size of a shard. Default: 16MiB to 1GiB, by the data's size",
       {.is_size = true}},
      {options.append, "append", "Add the rows that the output lacks, in new shards"},
  };
  return rows + options_of(options.audio) + writing;
}

void check_options(PrepareOptions options) {
  PrepareOptions defaults;
  const GivenOptions given(options_of(options), to_json(options_of(defaults)));
  options.task.check("tasks");
  Option(options.min_seconds, "min_seconds", "", {0, options.max_seconds.value_or(1e9)}).check();
  given.one_at_most({"peak_db", "loudness_lufs"});
  for (const char* id : {"keep_tail", "whole_columns"}) given.needs(id, {"segment_seconds"});
  given.needs("group_field", {"val_fraction"});
  if (options.encoding == Encoding::kKeep && (options.changes_samples() || options.segment_seconds)) {
    throw UsageError(
        {}, option("encoding", "keep") + " copies files, and so cannot resample, mix, normalise or cut",
        fmt::format("leave out {}, or choose flac", option("encoding")));
  }
  if (options.append && options.is_flat()) {
    throw UsageError({}, "one flat file cannot grow while jobs read it",
                     "append to a dataset of shards, or prepare anew");
  }
}

}  // namespace shardwave
