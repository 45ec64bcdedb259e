#include "shardwave/loaders/plan/audio_target.h"

#include <fmt/core.h>

#include <algorithm>
#include <cstdint>
#include <map>
#include <set>

namespace shardwave {
namespace {

[[noreturn]] void refuse_unlike_rows(const OpenSource& source, const char* name, int one, int other) {
  throw UsageError(
      {.file = source.dataset.source()},
      fmt::format("rows differ in {}, from {} to {}", name, std::min(one, other), std::max(one, other)),
      "set " + option(name));
}

/// Whether rows of one length give the same batches when they are taken to differ.
bool is_evenness_moot(const OpenSource& source, const LoaderSettings& settings) {
  const LoaderOptions& options = settings.options;
  // A transform is told the length, and an evaluation may have a batch without a good row.
  if (!options.seconds && !options.frames && !settings.has_buckets())
    return !options.evaluate && settings.transforms.empty();
  // Columns without a rate are aligned by their lengths.
  return std::ranges::all_of(
      source.columns, [](const UsedColumn& column) { return column.is_whole || column.has_duration(); });
}

}  // namespace

AudioTarget audio_target_of(const LoaderSettings& settings) {
  const LoaderOptions& options = settings.options;
  AudioTarget target{options.sample_rate, options.channels, options.resampler};
  const auto decide = [&](std::optional<int>& value, std::map<int, std::uint64_t> AudioSummary::* counts,
                          const char* name) {
    if (value) return;
    std::set<int> found;
    for (const OpenSource& source : settings.sources) {
      for (const UsedColumn& column : source.columns) {
        if (!column.audio) continue;
        for (const auto& [own, rows] : column.audio->quick_summary().*counts) found.insert(own);
        if (found.size() > 1) refuse_unlike_rows(source, name, *found.begin(), *found.rbegin());
        break;  // Further audio columns follow the first.
      }
    }
    if (!found.empty()) value = *found.begin();
  };
  decide(target.sample_rate, &AudioSummary::sample_rates_hz, "sample_rate");
  decide(target.channels, &AudioSummary::channels, "channels");
  return target;
}

void check_against_target(const OpenSource& source, const AudioFormat& row, const AudioTarget& target,
                          const LoaderOptions& options) {
  if (const int rate_hz = target.sample_rate.value_or(0);
      !options.sample_rate && row.sample_rate_hz != rate_hz)
    refuse_unlike_rows(source, "sample_rate", rate_hz, row.sample_rate_hz);
  if (const int channels = target.channels.value_or(0); !options.channels && row.channels != channels)
    refuse_unlike_rows(source, "channels", channels, row.channels);
}

std::optional<double> common_seconds(const OpenSource& source, const UsedColumn& column,
                                     const LoaderSettings& settings) {
  const AudioColumn& audio = *column.audio;
  if (column.is_whole) return audio.summary().longest_s;
  if (!audio.is_scanned() && is_evenness_moot(source, settings)) return std::nullopt;
  const auto is_even = [](const AudioSummary& rows) { return rows.shortest_s == rows.longest_s; };
  if (!is_even(audio.quick_summary()) || !is_even(audio.summary())) return std::nullopt;
  return audio.summary().longest_s;
}

}  // namespace shardwave
