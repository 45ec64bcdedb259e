#pragma once

#include <cstdint>
#include <filesystem>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "shardwave/sharder/job/plan.h"
#include "shardwave/sharder/prepare/source_split.h"
#include "shardwave/sharder/shards/split_writer.h"

namespace shardwave {

struct EncodedRow {
  /// One for each column, or none if the row is silent.
  std::vector<EncodedCell> cells;
  Json metas;
  bool belongs_to_val = false;
  std::uint64_t clipped_samples = 0;
  /// Set for a silent row.
  std::optional<double> loudest_db;
};

/// By column, the arrays and texts of one row that have been read whole.
struct WholeValues {
  std::map<std::string, Array> arrays;
  std::map<std::string, std::string> texts;
};

/// The cell that holds a row's samples.
Cell cell_of(const AudioColumn& audio, std::uint64_t row, const Storage& storage);
/// False for a row that is some of the frames or channels of a file.
bool is_whole_cell(const AudioColumn& audio, std::uint64_t row);

/// Reads and encodes one row or segment, in memory that does not grow with its length. Throws DataError for a
/// bad one. What it reads whole goes into `whole`, unless that is null.
EncodedRow encode_row(const SourceSplit& split, const PlannedRow& planned, const Storage& storage,
                      const std::filesystem::path& spool_folder, WholeValues* whole = nullptr);

}  // namespace shardwave
