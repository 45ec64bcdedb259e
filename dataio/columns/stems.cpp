#include "shardwave/dataio/columns/stems.h"

#include <algorithm>
#include <atomic>
#include <cmath>
#include <mutex>
#include <utility>
#include <vector>

#include "shardwave/dataio/audio/audio_file.h"
#include "shardwave/dataio/columns/cut_clips.h"
#include "shardwave/dataio/core/waiting_work.h"

namespace shardwave {
namespace {

/// Stems often end a little before or after their mixture.
bool runs_along(const FileExcerpt& mixture, double seconds) {
  const double ratio = seconds / mixture.file_s;
  const bool holds_row = seconds + 0.1 >= mixture.offset_s + mixture.duration_s;
  return std::abs(ratio - 1) <= 0.1 || (holds_row && ratio >= 0.5 && ratio <= 2);
}

/// Such a row is all of its file, which takes no scan to tell.
bool has_no_times(const ExcerptColumn& mixture, std::uint64_t row) {
  try {
    const TimeSpan span = mixture.span_in(row, kAnyFile);
    return !span.offset_s && !span.duration_s;
  } catch (const DataError&) {
    return false;
  }
}

TimeSpan span_of_stem(const ExcerptColumn& mixture, std::uint64_t row, const AudioFormat& stem) {
  FileExcerpt excerpt;
  try {
    excerpt = mixture.excerpt(row);
  } catch (const DataError&) {
    // The stem is of use without its mixture.
    TimeSpan span = mixture.span_in(row, stem);
    span.channels = {};
    return !span.offset_s || is_as_long_as(span, stem) ? TimeSpan{} : span;
  }
  if (excerpt.is_whole() || is_cut_already(excerpt, stem.seconds())) return {};
  return {.offset_s = excerpt.offset_s, .duration_s = excerpt.duration_s};
}

}  // namespace

OpenMixture share_mixture(std::vector<LazyColumn>& columns) {
  const auto audio = std::ranges::find(columns, "audio", &LazyColumn::name);
  if (audio == columns.end()) return nullptr;
  struct Shared {
    std::function<std::shared_ptr<const Column>()> open;
    std::mutex mutex;
    std::shared_ptr<const Column> column;
  };
  const auto shared = std::make_shared<Shared>();
  shared->open = std::move(audio->open);
  audio->open = [shared] {
    const std::scoped_lock lock(shared->mutex);
    if (!shared->column) shared->column = shared->open();
    return shared->column;
  };
  return [open = audio->open] {
    const std::shared_ptr<const Column> column = open();
    return std::shared_ptr<const ExcerptColumn>(column, column->as_excerpts());
  };
}

bool is_cut_already(const FileExcerpt& mixture, double seconds) {
  const double difference_s = std::abs(seconds - mixture.duration_s);
  return difference_s <= 0.1 + (mixture.duration_s / 20) && difference_s < std::abs(seconds - mixture.file_s);
}

std::int64_t votes_for_stems(const ExcerptColumn& mixture,
                             const std::function<double(std::uint64_t row)>& seconds_of) {
  std::atomic<std::int64_t> votes = 0;
  const std::vector<std::uint64_t> rows = rows_to_judge_by(mixture.files()->files().metas->rows());
  for_each_waiting(rows.size(), [&](std::uint64_t i) {
    if (has_no_times(mixture, rows[i])) return;
    try {
      const FileExcerpt excerpt = mixture.excerpt(rows[i]);
      if (excerpt.is_whole()) return;
      const double seconds = seconds_of(rows[i]);
      if (!is_cut_already(excerpt, seconds)) votes += runs_along(excerpt, seconds) ? 1 : -1;
    } catch (const DataError&) {
      return;  // Reading the row reports it.
    }
  });
  return votes;
}

RowSpans spans_of_stems(const std::shared_ptr<const ExcerptColumn>& mixture) {
  const auto revised = [mixture](const FileTable& files) -> SpanOf {
    const auto seconds_of = [&](std::uint64_t row) {
      return AudioScan(files.held_scan(row).bytes).format.seconds();
    };
    if (votes_for_stems(*mixture, seconds_of) >= 0) return nullptr;
    return [](std::uint64_t /*row*/, const AudioFormat& /*file*/) { return TimeSpan{}; };
  };
  return {.key = "stems-1",
          .version = checksum(record_bytes(mixture->listed_identity()), mixture->files()->listed_version()),
          .listed_identity = mixture->listed_identity(),
          .of = [mixture](std::uint64_t row,
                          const AudioFormat& stem) { return span_of_stem(*mixture, row, stem); },
          .revised = revised,
          .was_whole = true,
          .remedy = "give the row a file that is as long as its recording, or as the row"};
}

}  // namespace shardwave
