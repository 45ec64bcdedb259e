#include "shardwave/loaders/batching/transcript_check.h"

#include <fmt/core.h>

#include <optional>
#include <string>

#include "shardwave/loaders/rows/sampler.h"

namespace shardwave {
namespace {

void check_crop_holds_rows(const OpenSource& source, const ColumnForm& column, int sample_rate_hz,
                           const LoaderOptions& options) {
  const UsedColumn& used = source.columns[column.index];
  const double slowest_speed = bucket_rules(options).slowest_speed;
  // Unset for arrays that are cropped by frames alone.
  const std::optional<Rate> rate = used.audio ? Rate{sample_rate_hz, 1} : used.arrays->summary().rate;
  const double hz = rate.value_or(Rate{1, 1}).hz();
  const double longest = used.audio ? seconds_in(source.kept.longest_audio()) * hz
                                    : static_cast<double>(source.kept.most_frames_in(column.name));
  // Resampling rounds a length up by less than a frame.
  if (longest / slowest_speed < static_cast<double>(column.frames() + 1)) return;
  const double fitting = static_cast<double>(column.frames()) * slowest_speed / hz;
  throw UsageError(
      {.file = source.dataset.source()},
      fmt::format("has rows of up to {:g} {}, whose crops would not match their transcript '{}'",
                  longest / hz, rate ? "s" : "frames", source.transcript),
      fmt::format("leave out {} to get whole rows, {}or name '{}' in {} if it holds for any part of a row",
                  option(options.frames ? "frames" : "seconds"),
                  rate ? fmt::format("set {} to leave out longer ones, ",
                                     option("max_seconds", fmt::format("{}", fitting)))
                       : "",
                  source.transcript, option("whole_columns")));
}

}  // namespace

void check_transcripts(const LoaderSettings& settings, const BatchForm& form) {
  if (!settings.options.seconds && !settings.options.frames) return;
  for (const OpenSource& source : settings.sources) {
    for (const ColumnForm& column : form.columns) {
      if (column.rate && !source.transcript.empty())
        check_crop_holds_rows(source, column, form.audio.sample_rate.value_or(1), settings.options);
    }
  }
}

}  // namespace shardwave
