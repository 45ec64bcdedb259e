#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "shardwave/dataio/labels/label_writer.h"

namespace shardwave {

inline constexpr std::string_view kWavScp = "wav.scp";
inline constexpr std::string_view kKaldiSegments = "segments";

/// Whether a file of this name is read in a Kaldi folder.
bool is_kaldi_table(std::string_view name);
/// Whether it is not, though it may say something of the rows.
bool is_unread_kaldi_table(std::string_view name);

struct KaldiFolder {
  /// Relative to the writer's base: empty, or ending in a slash.
  std::string prefix;
  /// Of its tables, in byte order.
  std::vector<std::string> names;
  std::vector<std::string> unread;

  /// Notes a file that lies in it.
  void add(std::string_view name);
};

/// Writes a row for each line of `segments`, or else of wav.scp, from `first_row` on. Returns the row after
/// them. Throws DataError, with the line, for a malformed table.
std::uint64_t write_kaldi_rows(const KaldiFolder& folder, LabelWriter& writer, std::uint64_t first_row);

/// For a folder without `segments`: gives its labels to rows that exist already. `row_of_file` gets each path
/// in wav.scp.
void write_kaldi_labels(const KaldiFolder& folder, LabelWriter& writer,
                        const std::function<std::optional<std::uint64_t>(std::string_view)>& row_of_file);

}  // namespace shardwave
