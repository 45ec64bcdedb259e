#pragma once

#include <cstdint>
#include <filesystem>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "shardwave/dataio/audio/convert.h"
#include "shardwave/dataio/io/file_system.h"
#include "shardwave/dataio/options/open_options.h"
#include "shardwave/sharder/launchers/share.h"

namespace shardwave {

enum class Encoding : std::uint8_t { kAuto, kPcm16, kFloat32, kFlac, kFlac24, kKeep, kHdf5, kMemmap };

enum class BadRowAction : std::uint8_t { kFail, kSkip };

/// docs/prepare.md explains each.
struct PrepareOptions {
  /// How to open the source. Its `split` is not used.
  OpenOptions source;
  /// Unset: all splits of the source.
  std::optional<std::string> split;
  /// Empty: all.
  std::vector<std::string> columns;

  std::vector<std::string> where;
  std::optional<double> min_seconds;
  std::optional<double> max_seconds;
  bool dedupe = false;
  std::optional<double> segment_seconds;
  bool keep_tail = false;
  /// Transcripts that are meant to go whole with each segment.
  std::vector<std::string> whole_columns;

  AudioTarget audio;
  std::optional<double> silence_db;
  std::optional<double> peak_db;
  std::optional<double> loudness_lufs;

  std::optional<std::uint64_t> shuffle_seed;
  double val_fraction = 0;
  std::string group_field;

  Encoding encoding = Encoding::kAuto;
  std::optional<std::uint64_t> shard_bytes;
  BadRowAction on_bad_row = BadRowAction::kFail;
  bool append = false;
  Share task;
  /// A list of rows to leave out, such as `verify` writes. Empty: none.
  std::filesystem::path exclude;

  bool changes_samples() const { return audio.sample_rate || audio.channels || peak_db || loudness_lufs; }
  bool is_flat() const { return encoding == Encoding::kHdf5 || encoding == Encoding::kMemmap; }
};

/// Without `source`, `split` and `task`, which each front end gives in its own way.
OptionTable options_of(PrepareOptions& options);
/// Throws UsageError for options that make no sense, whatever the source.
void check_options(PrepareOptions options);

struct PreparedSplit {
  std::string name;
  std::uint64_t rows = 0;
  /// Of its audio, if it has any.
  double seconds = 0;
  std::uint64_t bytes = 0;
};

struct PrepareResult {
  /// If other tasks have yet to write some, there is no dataset, and the rest is empty.
  std::uint64_t unfinished_parts = 0;
  std::vector<PreparedSplit> splits;
  /// How many rows were left out, by reason: "filtered", "short", "duplicate", "silent" or "bad".
  std::map<std::string, std::uint64_t> rejected;
  std::uint64_t clipped_samples = 0;
  /// The folder already held this very dataset, and nothing was written.
  bool was_up_to_date = false;
};

/// Packs a source into the folder `out`, with the same bytes for any number of threads and tasks. The dataset
/// appears only once it is whole. After a kill or a fault, call it again.
PrepareResult prepare(const std::string& source, const std::filesystem::path& out,
                      const PrepareOptions& options, FileSystem& fs = real_file_system());

}  // namespace shardwave
