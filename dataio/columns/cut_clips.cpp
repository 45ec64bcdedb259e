#include "shardwave/dataio/columns/cut_clips.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <mutex>
#include <set>
#include <utility>
#include <vector>

#include "shardwave/dataio/audio/audio_file.h"
#include "shardwave/dataio/columns/file_table.h"
#include "shardwave/dataio/core/waiting_work.h"

namespace shardwave {
namespace {

/// Times are rounded, and encoders pad.
double slack_s(const AudioFormat& file) { return std::clamp(file.seconds() / 20, 0.01, 0.1); }

/// What the rows with an offset say of their files.
struct OriginVotes {
  std::uint64_t rows = 0;
  /// The file is as long as the span, which therefore cannot lie in it.
  std::uint64_t as_long = 0;
  /// Of those, the offset is beyond the file's end.
  std::uint64_t proven = 0;
  /// The row has no end, and starts beyond that of the file.
  std::uint64_t outside = 0;
};

/// Those of `rows` whose files could be clips, as far as the metas tell: the row has an offset, and no other
/// enters its file at another time.
std::vector<std::uint64_t> possible_clips(const FileTable& files, const SpanOf& of,
                                          std::vector<std::uint64_t> rows) {
  std::map<std::uint64_t, double> offsets_s;
  std::map<std::uint64_t, std::set<double>> by_file;
  for (const std::uint64_t row : rows) {
    try {
      const double offset_s = of(row, kAnyFile).offset_s.value_or(0);
      if (std::isfinite(offset_s)) by_file[files.file_numbers()[row]].insert(offsets_s[row] = offset_s);
    } catch (const DataError&) {
      continue;  // Its times may make sense in its own file.
    }
  }
  std::erase_if(rows, [&](std::uint64_t row) {
    return offsets_s.contains(row) && (offsets_s[row] <= 0 || by_file[files.file_numbers()[row]].size() > 1);
  });
  return rows;
}

OriginVotes count_origin_votes(const FileTable& files, const SpanOf& of,
                               const std::vector<std::uint64_t>& rows) {
  std::multimap<std::uint64_t, std::pair<TimeSpan, AudioFormat>> by_file;
  std::mutex mutex;
  for_each_waiting(rows.size(), [&](std::uint64_t i) {
    try {
      const AudioFormat file = AudioScan(files.held_scan(rows[i]).bytes).format;
      const std::pair entry(of(rows[i], file), file);
      const std::scoped_lock lock(mutex);
      by_file.emplace(files.file_numbers()[rows[i]], entry);
    } catch (const DataError&) {
      return;  // Reading the row reports it.
    }
  });
  OriginVotes votes;
  for (const auto& [number, entry] : by_file) {
    const auto& [span, file] = entry;
    const double offset_s = span.offset_s.value_or(0);
    if (offset_s <= 0) continue;
    ++votes.rows;
    // A file that rows enter at several times is a recording, and not a clip.
    const auto [first, last] = by_file.equal_range(number);
    if (std::any_of(first, last, [&](const auto& other) { return other.second.first.offset_s != offset_s; }))
      continue;
    const bool is_outside = offset_s >= file.seconds();
    if (!span.duration_s) {
      votes.outside += is_outside ? 1 : 0;
    } else if (is_as_long_as(span, file) && offset_s > slack_s(file) &&
               offset_s + *span.duration_s > file.seconds() + slack_s(file)) {
      ++votes.as_long;
      votes.proven += is_outside ? 1 : 0;
    }
  }
  return votes;
}

/// Among clips, some are shorter than planned, as when the recording ended early.
bool is_short_clip(const TimeSpan& span, const AudioFormat& file) {
  return span.duration_s && *span.duration_s * 1.1 > file.seconds() &&
         span.offset_s.value_or(0) + *span.duration_s > file.seconds();
}

}  // namespace

bool is_as_long_as(const TimeSpan& span, const AudioFormat& file) {
  if (!span.duration_s) return false;
  const auto is_in = [&](double per_second) {
    return std::abs((*span.duration_s / per_second) - file.seconds()) <= slack_s(file);
  };
  return is_in(1) || (span.is_unit_assumed && (is_in(1000) || is_in(file.sample_rate_hz)));
}

SpanOf without_times_of_origin(const FileTable& files, const SpanOf& of, bool trusts_files) {
  const std::vector<std::uint64_t> rows = rows_to_judge_by(files.files().metas->rows());
  // The recordings are scanned only if something speaks for clips.
  const OriginVotes for_clips = count_origin_votes(files, of, possible_clips(files, of, rows));
  if (for_clips.outside + for_clips.as_long == 0) return nullptr;
  const OriginVotes votes = count_origin_votes(files, of, rows);
  const bool are_all_clips = trusts_files && 2 * votes.outside > votes.rows;
  const bool are_most_clips = 2 * votes.as_long > votes.rows;
  if (!are_all_clips && !are_most_clips && votes.proven == 0) return nullptr;
  return [=](std::uint64_t row, const AudioFormat& file) {
    TimeSpan span = of(row, file);
    const bool is_clip =
        are_all_clips || is_as_long_as(span, file) || (are_most_clips && is_short_clip(span, file));
    if (!is_clip) return span;
    return TimeSpan{.channels = std::move(span.channels), .is_reread = true};
  };
}

std::vector<std::uint64_t> rows_to_judge_by(std::uint64_t rows) {
  constexpr std::uint64_t kPairs = 256;
  std::vector<std::uint64_t> chosen;
  for (std::uint64_t i = 0; i < std::min(rows, 2 * kPairs); ++i)
    chosen.push_back(rows <= 2 * kPairs ? i : ((i / 2) * rows / kPairs) + (i % 2));
  return chosen;
}

}  // namespace shardwave
