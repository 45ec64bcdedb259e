#pragma once

#include <cstdint>
#include <deque>
#include <filesystem>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "shardwave/dataio/core/json.h"
#include "shardwave/dataio/formats/shard/shard_writer.h"
#include "shardwave/dataio/table/column.h"
#include "shardwave/sharder/shards/spool.h"

namespace shardwave {

struct EncodedCell {
  Spool bytes;
  /// Set for audio.
  AudioFormat format;
  SampleForm form;
  /// Only the encoding `pcm` describes these samples.
  bool needs_pcm = false;
};

/// Raw values if the rest of their form follows from `arrays` and their size, else .npy files.
CellEncoding encoding_for(const ArraySummary& arrays);
EncodedCell encode_array(const Array& array, CellEncoding encoding,
                         const std::filesystem::path& spool_folder);

/// A column's section of dataset.json, without its shards. `arrays` is null for other kinds.
Json column_section(CellEncoding encoding, const ArraySummary* arrays);

/// The names of the shards that one part of a split has: one for each column, then one for the metas.
/// Throws DataError if `split` cannot be part of a file's name.
std::vector<std::string> shard_names(const std::string& split, std::uint64_t part,
                                     const std::vector<std::string>& columns);
/// The part of a shard with such a name, or of its unfinished file.
std::optional<std::uint64_t> part_of_shard(const std::string& name);
/// A column's name, or a stand-in if that would not do in a file's.
std::string file_stem_of(const std::vector<std::string>& columns, std::size_t column);

/// Writes one part of one split. One thread at a time.
class SplitWriter {
 public:
  SplitWriter(FileSystem& fs, const std::filesystem::path& folder, const std::string& split,
              std::uint64_t part, std::vector<std::string> columns);

  /// All rows have metas, or none.
  void add(const std::vector<EncodedCell>& cells, const Json* metas);

  /// Returns the part of a split's section that tells of these rows.
  Json commit();

 private:
  FileSystem& fs_;
  std::vector<std::string> columns_;
  std::filesystem::path metas_path_;
  std::deque<ShardWriter> shards_;
  std::optional<ShardWriter> metas_;
  std::set<std::string> pcm_columns_;
  Json filled_ = Json::object();
  std::uint64_t rows_ = 0;
};

/// Appends to a split's section what SplitWriter::commit() returned.
void add_to_split(Json& split, const Json& part);

}  // namespace shardwave
