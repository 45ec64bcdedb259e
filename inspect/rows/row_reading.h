#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <span>
#include <string>

#include "shardwave/dataio/dataset.h"

// What the passes over whole datasets share.
namespace shardwave {

/// `count` rows in ascending order, one drawn from each equal run of [0, rows); all if there are no more.
class RowSample {
 public:
  RowSample(std::uint64_t rows, std::uint64_t count);
  std::uint64_t size() const { return count_; }
  std::uint64_t operator[](std::uint64_t position) const;

 private:
  std::uint64_t rows_;
  std::uint64_t count_;
};

/// So many rows make a few megabytes, which is enough for a task and for the disk to read ahead.
std::uint64_t rows_per_task(std::uint64_t rows, std::uint64_t stored_bytes);

/// Decodes a row from start to end, in blocks that are whole multiples of 50 ms.
void for_each_block(const AudioColumn& audio, std::uint64_t row,
                    const std::function<void(const Planar&)>& visit);

/// Hands over the values in pieces, with the position of each piece's first. A complex number is two values.
void for_each_piece(const Array& array,
                    const std::function<void(std::span<const double>, std::size_t)>& visit);

bool is_integer(DType dtype);
bool is_complex(DType dtype);
/// Whether a column of arrays with this name holds samples, and not latents or tokens.
bool holds_waveforms(const std::string& column);

/// An array as (before, frames, after). Its channels are the positions on all axes but that of time.
struct TimeLayout {
  std::size_t before = 1;
  std::size_t frames = 1;
  std::size_t after = 1;

  /// Time is the one axis in which the column's rows differ, if it states no rate, or else its `time_axis`.
  TimeLayout(const Shape& shape, const ArraySummary& column);
  std::size_t channels() const { return before * after; }
};

/// How long a row lasts. Empty for a column that has no rate. Throws DataError for a bad row.
std::optional<double> seconds_of(const Column& column, std::uint64_t row);

}  // namespace shardwave
