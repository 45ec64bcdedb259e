#include "shardwave/sharder/prepare/recipe.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>

#include "shardwave/dataio/core/error.h"
#include "shardwave/dataio/core/json.h"
#include "shardwave/dataio/core/text.h"

namespace shardwave {
namespace {

constexpr auto kEncodingNames =
    std::to_array<std::string_view>({"auto", "pcm16", "float32", "flac", "flac24", "keep", "hdf5", "memmap"});

void check_range(const std::optional<double>& value, const char* flag, double least, double most) {
  if (!value || (*value >= least && *value <= most)) return;
  throw UsageError({}, fmt::format("{} cannot be {}", flag, *value),
                   fmt::format("choose from {} to {}", least, most));
}

void refuse_if(bool holds, const char* finding, const char* remedy) {
  if (holds) throw UsageError({}, finding, remedy);
}

}  // namespace

std::string_view name_of(Encoding encoding) { return kEncodingNames.at(static_cast<std::size_t>(encoding)); }

Encoding parse_encoding(std::string_view name) {
  const auto* found = std::ranges::find(kEncodingNames, name);
  if (found != kEncodingNames.end()) return static_cast<Encoding>(found - kEncodingNames.begin());
  throw UsageError({}, fmt::format("unknown encoding '{}'", name),
                   suggest(name, std::vector<std::string>(kEncodingNames.begin(), kEncodingNames.end())));
}

void check_options(const PrepareOptions& options) {
  options.audio.check();
  options.task.check("tasks");
  check_range(options.val_fraction, "--val-fraction", 0, 0.999);
  check_range(options.min_seconds, "--min-seconds", 0, options.max_seconds.value_or(1e9));
  check_range(options.max_seconds, "--max-seconds", 0, 1e9);
  check_range(options.segment_seconds, "--segment-seconds", 0.001, 1e6);
  check_range(options.silence_db, "--silence-db", -200, 0);
  check_range(options.peak_db, "--peak-db", -200, 0);
  check_range(options.loudness_lufs, "--loudness-lufs", -70, 0);
  refuse_if(options.peak_db && options.loudness_lufs, "--peak-db and --loudness-lufs both set the gain",
            "choose one");
  refuse_if(options.keep_tail && !options.segment_seconds, "--keep-tail needs --segment-seconds",
            "add that, or leave it out");
  refuse_if(!options.whole_columns.empty() && !options.segment_seconds,
            "--whole-columns needs --segment-seconds", "add that, or leave it out");
  refuse_if(options.encoding == Encoding::kKeep && (options.changes_samples() || options.segment_seconds),
            "--encoding keep copies files, and so cannot resample, mix, normalise or cut",
            "leave out --encoding, or choose flac");
  refuse_if(options.append && options.is_flat(), "one flat file cannot grow while jobs read it",
            "append to a dataset of shards, or prepare anew");
  refuse_if(!options.group_field.empty() && options.val_fraction == 0, "--group-field needs --val-fraction",
            "add that, or leave it out");
}

Json recipe_of(const PrepareOptions& options) {
  Json recipe{{"encoding", name_of(options.encoding)}};
  const auto note = [&](const char* key, const auto& value) {
    if (value) recipe[key] = *value;
  };
  const auto note_unless_empty = [&]<class Value>(const char* key, const Value& value) {
    if (value != Value()) recipe[key] = value;
  };
  note("sample_rate", options.audio.sample_rate);
  note("channels", options.audio.channels);
  if (options.audio.resampler != ResamplerKind::kAuto) recipe["resampler"] = name_of(options.audio.resampler);
  note_unless_empty("where", options.where);
  note("min_seconds", options.min_seconds);
  note("max_seconds", options.max_seconds);
  note_unless_empty("dedupe", options.dedupe);
  note("segment_seconds", options.segment_seconds);
  note_unless_empty("keep_tail", options.keep_tail);
  note("drop_silence", options.silence_db);
  note("peak", options.peak_db);
  note("loudness", options.loudness_lufs);
  note("shuffle", options.shuffle_seed);
  note_unless_empty("val_fraction", options.val_fraction);
  note_unless_empty("group_field", options.group_field);
  note("shard_bytes", options.shard_bytes);
  return recipe;
}

}  // namespace shardwave
