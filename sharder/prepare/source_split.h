#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "shardwave/dataio/core/json_fwd.h"
#include "shardwave/dataio/dataset.h"
#include "shardwave/dataio/formats/shard/shard_format.h"
#include "shardwave/sharder/prepare/prepare.h"

namespace shardwave {

/// A column of the source, and what it becomes. One of the three pointers is set.
struct SourceColumn {
  std::string name;
  std::shared_ptr<const AudioColumn> audio;
  const ArrayColumn* arrays = nullptr;
  const TextColumn* text = nullptr;

  CellEncoding encoding = CellEncoding::kUtf8;
  /// Its cells are copied as they are stored.
  bool is_kept = false;
  /// Each clip gets the samples and the scale that hold it.
  bool is_fitted = false;
  /// Set if it becomes arrays.
  std::optional<ArraySummary> form;
  /// Of all rows of audio that becomes arrays.
  Speakers speakers = 0;

  const Column& column() const;
};

/// One split of a source, as `prepare` sees it. Thread-safe.
class SourceSplit {
 public:
  /// `options` outlive it. Throws UsageError for those that do not suit the columns.
  SourceSplit(Dataset dataset, const PrepareOptions& options);

  const Dataset& dataset() const { return dataset_; }
  /// Those that are copied.
  const Metas& metas() const;
  /// From now on it has only the source's own fields, and the column "text" only if it `keeps_text`.
  void leave_out_labels(bool keeps_text);
  /// In the result, where all splits as one are "train".
  std::string name() const {
    return dataset_.split() == "all" && options_->split ? "train" : dataset_.split();
  }
  const PrepareOptions& options() const { return *options_; }
  /// If any is audio, the first is, and its levels decide on silence and gain.
  const std::vector<SourceColumn>& columns() const { return columns_; }
  std::vector<std::string> column_names() const;
  /// Its section of dataset.json while it has no rows.
  Json empty_section() const;
  std::uint64_t identity() const;
  /// The rows that the options' `exclude` lists, ascending.
  const std::vector<std::uint64_t>& excluded() const { return excluded_; }
  /// `hash` itself if there are none.
  std::uint64_t with_excluded(std::uint64_t hash) const;

  /// Of the shortest of its columns that run in time. Throws DataError for a row that is known to be bad.
  double seconds(std::uint64_t row) const;
  /// 1 if rows are not cut.
  std::int64_t segments(std::uint64_t row) const;
  /// Throws UsageError if cutting the row would take audio from under its transcript.
  void check_transcript(std::uint64_t row) const;
  /// Takes out of a segment's metas the fields that fit only its whole row.
  void drop_transcripts(std::uint64_t row, Json& metas) const;
  /// The part of a value with so many frames that a segment takes.
  FrameRange frames_of(std::int64_t segment, std::int64_t frames, double rate_hz) const;
  /// An estimate of what a whole row becomes.
  double packed_bytes(std::uint64_t row) const;

  bool belongs_to_val(std::uint64_t row, const Json& metas) const;
  /// Gives a segment's metas the group of its row, if they lack it.
  void note_group(std::uint64_t row, Json& metas) const;

 private:
  struct Length {
    std::int64_t frames = 0;
    double rate_hz = 0;
  };

  std::string group_of(std::uint64_t row, const Json& metas) const;
  void find_shared_audio();
  Speakers common_speakers(const AudioColumn& audio) const;
  void add_column(const std::string& name);
  void decide_on_audio(SourceColumn& made) const;
  void check_for_cutting(SourceColumn& made) const;
  void check_against_options() const;
  bool is_cut(std::uint64_t row) const;
  std::vector<Length> lengths(std::uint64_t row) const;

  Dataset dataset_;
  const PrepareOptions* options_;
  std::vector<SourceColumn> columns_;
  std::string group_field_;
  bool has_labels_ = true;
  /// Added audio that rows of a folder share, as the stems of one song do. It then makes their groups.
  const FileTable* shared_audio_ = nullptr;
  /// A column that no segment may have. May be empty.
  std::string transcript_;
  std::vector<std::uint64_t> excluded_;
};

}  // namespace shardwave
