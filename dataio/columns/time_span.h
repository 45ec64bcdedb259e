#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "shardwave/dataio/audio/samples/decoder.h"

namespace shardwave {

class FileTable;

/// In ChannelChoice::order, the mean of all channels.
inline constexpr int kMeanOfChannels = -1;

/// Some of a file's channels.
struct ChannelChoice {
  /// How many the file is said to have. 0: any number.
  int of = 0;
  /// A bit for each of the first 64. None: all are kept.
  std::uint64_t kept = 0;
  /// In place of `kept`: channels that the file has, in any order.
  std::vector<int> order;
};

/// The part of its file that a row means. What is unset reaches to that end of the file.
struct TimeSpan {
  std::optional<double> offset_s;
  std::optional<double> duration_s;
  ChannelChoice channels;
  /// Nothing said in which unit the times are, so they were taken for seconds.
  bool is_unit_assumed = false;
  /// 0.1.0 read the row in another way.
  bool is_reread = false;

  /// Whether it would still be a clip of some length in milliseconds.
  bool may_have_another_unit() const { return is_unit_assumed && offset_s && duration_s.value_or(0) >= 100; }
};

/// Thread-safe. Throws DataError for a row whose span makes no sense in its `file`.
using SpanOf = std::function<TimeSpan(std::uint64_t row, const AudioFormat& file)>;

/// Stands in for a row's file where that has not been scanned. Stored formats depend on it.
inline constexpr AudioFormat kAnyFile{
    .frames = std::int64_t{1} << 50U, .sample_rate_hz = 48'000, .channels = 64};

/// The spans of a column's rows.
struct RowSpans {
  /// Differs with every option that changes `of`.
  std::string key;
  /// Changes with what `of` reads, other than the metas and the column's own files.
  std::uint64_t version = 0;
  /// For an `of` that scans other files: stands for the spans in Column::listed_identity().
  std::optional<std::uint64_t> listed_identity;
  /// Unset: rows are whole files.
  SpanOf of;
  /// Looks at the files, and gives what replaces `of` if they show that it is not meant. May be unset.
  std::function<SpanOf(const FileTable& files)> revised;
  /// 0.1.0 took these files whole.
  bool was_whole = false;
  /// For times that lie outside the file.
  std::string remedy = "fix or remove the row";
};

}  // namespace shardwave
