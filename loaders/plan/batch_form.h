#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "shardwave/dataio/audio/convert.h"
#include "shardwave/loaders/rows/row_fields.h"

namespace shardwave {

/// A column of audio or arrays as batches hold it.
struct ColumnForm {
  std::string name;
  std::string length_name = name + "_length";
  /// Among a source's columns.
  std::size_t index = 0;
  bool is_audio = false;
  DType dtype = DType::kFloat32;
  /// Of one crop, with its axes as stored. With buckets, its length is frames_for() each.
  Shape shape;
  std::size_t time_axis = 0;
  /// Where the layout puts that axis.
  std::size_t batch_time_axis = 0;
  /// Unset if rows are taken whole.
  std::optional<Rate> rate;
  /// Its rows are taken whole and differ in length, so each batch has the length of the longest row of the
  /// global batch, and the one in `shape` means nothing.
  bool follows_batch = false;
  /// From one point of the grid to the next.
  std::int64_t frames_per_point = 0;
  /// If set, the batch has an axis for them after the first.
  std::optional<int> views;

  std::int64_t frames() const { return shape.empty() ? 1 : shape[time_axis]; }
  /// Of so many slots, in the batch's layout.
  Shape batch_shape(std::int64_t size, std::int64_t frames) const;
  /// Of the largest share of a batch. It may be more than any integer holds.
  double bytes_on_a_rank(const Bucket& bucket, const Ranks& ranks, std::int64_t frames) const;
};

/// What the batches of all sources have in common.
struct BatchForm {
  std::vector<ColumnForm> columns;
  /// What the loader itself says of each slot, such as its row.
  std::vector<RowFields::Number> slot_numbers;
  /// Both numbers are set if there is audio.
  AudioTarget audio;
  /// Where crops may start: the highest rate whose every frame begins where one of each column does.
  Rate grid;
  /// Where columns align by their lengths, rates count frames per clip, and this is a clip's duration or NaN.
  double seconds_per_unit = 1;
  /// Set if the length of a crop depends on its bucket.
  std::optional<BucketRules> buckets;

  std::int64_t frames_for(const ColumnForm& column, const Bucket& bucket) const;
  bool follows_batch() const;
  /// The one by which silence and levels are judged.
  const ColumnForm* leading_audio() const;
};

/// Throws UsageError for options that do not suit the columns, and for sources that cannot share a batch.
BatchForm batch_form_of(const LoaderSettings& settings);

/// Of the column in a rank's batch of any of the buckets. Throws UsageError if that is too large.
std::size_t most_bytes_of(const ColumnForm& column, const BatchForm& form, std::span<const Bucket> buckets,
                          const Ranks& ranks);

/// Throws UsageError if a crop could lack a part of its row that the transcript beside it has.
void check_transcripts(const LoaderSettings& settings, const BatchForm& form);

}  // namespace shardwave
