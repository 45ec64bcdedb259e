#include "shardwave/trainer/recipes/shared/column_checks.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <span>
#include <utility>

#include "shardwave/dataio/arrays/cast.h"
#include "shardwave/dataio/dataset.h"
#include "shardwave/loaders/batching/batch.h"
#include "shardwave/trainer/recipes/shared/spread_rows.h"

namespace shardwave {
namespace {

template <class Number>
[[noreturn]] void refuse(const std::string& column, const std::string& found, const std::string& key,
                         Number expected) {
  throw UsageError({}, fmt::format("the column '{}' has {}, but {} is {}", column, found, key, expected),
                   fmt::format("change {}, or use data that fits the model", key));
}

template <class Fault>
void check_tokens(const Vocabulary& vocabulary, std::span<const std::int64_t> tokens, const Place& place) {
  if (tokens.empty()) return;
  const auto [least, most] = std::ranges::minmax(tokens);
  if (least >= 0 && most < vocabulary.size) return;
  throw Fault(place,
              fmt::format("the column '{}' holds the token {}, but {} is {}", vocabulary.column,
                          least < 0 ? least : most, vocabulary.key, vocabulary.size),
              least < 0 ? "tokens count from 0: fix the row, or exclude it"
                        : fmt::format("set {} to the size of the data's vocabulary, which is at least {}",
                                      vocabulary.key, static_cast<std::uint64_t>(most) + 1));
}

}  // namespace

std::int64_t frames_of(const ColumnFormat& format) {
  return format.shape.empty() ? 1 : format.shape.at(static_cast<std::size_t>(format.time_axis));
}

std::int64_t width_of(const ColumnFormat& format) {
  std::int64_t width = 1;
  for (std::size_t axis = 0; axis < format.shape.size(); ++axis) {
    if (std::cmp_equal(axis, format.time_axis)) continue;
    if (format.shape[axis] < 0) return -1;
    width *= format.shape[axis];
  }
  return width;
}

std::optional<std::int64_t> frames_in_crops(const CropFormat& crops, const std::string& column) {
  if (crops.column_frames) return crops.column_frames;
  const ColumnFormat& format = crops.columns.at(column);
  if (crops.seconds && format.rate_hz) return std::llround(*crops.seconds * *format.rate_hz);
  return frames_of(format) > 0 ? std::optional(frames_of(format)) : std::nullopt;
}

std::optional<Maker> maker_of(const CropFormat& crops, const std::string& column, std::string_view role) {
  const auto found = crops.columns.find(column);
  return found == crops.columns.end() ? std::nullopt : Maker::in(found->second.made_by, role);
}

bool is_same_rate(double first_hz, double second_hz) {
  constexpr double kTolerance = 1e-3;
  return std::abs(first_hz - second_hz) <= kTolerance * second_hz;
}

void check_width(const CropFormat& crops, const std::string& column, std::int64_t width,
                 const std::string& key) {
  const ColumnFormat& format = crops.columns.at(column);
  const std::int64_t found = width_of(format);
  if (format.shape.size() <= 2 && (found < 0 || found == width)) return;
  refuse(column,
         fmt::format("{} values in a frame (rows of ({}), with time on axis {})", found,
                     fmt::join(format.shape, ", "), format.time_axis),
         key, width);
}

void check_frames(const CropFormat& crops, const std::string& column, std::int64_t frames,
                  const std::string& key) {
  const std::int64_t found = frames_of(crops.columns.at(column));
  if (found >= 0 && found != frames) refuse(column, fmt::format("rows of {} frames", found), key, frames);
}

void check_rate(const CropFormat& crops, const std::string& column, double rate_hz, const std::string& key) {
  const std::optional<double> found = crops.columns.at(column).rate_hz;
  if (found && !is_same_rate(*found, rate_hz))
    refuse(column, fmt::format("{:g} frames a second", *found), key, rate_hz);
}

void Vocabulary::check(const Dataset& split) const {
  const auto* arrays = split.column(column).as_arrays();
  const std::optional<DType> dtype = arrays != nullptr ? arrays->summary().dtype : std::nullopt;
  if (arrays == nullptr || (dtype && !can_cast(*dtype, DType::kInt64))) {
    throw UsageError({.file = split.source()}, fmt::format("the column '{}' holds no tokens", column),
                     "name a column of whole numbers");
  }
  for_spread_rows(split, kRowsChecked, [&](std::uint64_t row) {
    const Array tokens = cast(arrays->read(row, local_storage()), DType::kInt64);
    check_tokens<UsageError>(*this, tokens.values<std::int64_t>(), {.file = split.source(), .row = row});
  });
}

Place place_in(const Batch& batch, std::size_t item) {
  const bool is_mixture = batch.arrays.contains("source");
  return {.file = is_mixture ? fmt::format("data.sources.{}", batch["source"].values<std::int64_t>()[item])
                             : "data.source",
          .row = batch["row"].values<std::int64_t>()[item]};
}

void Vocabulary::check(const Batch& batch) const {
  const std::span<const std::int64_t> tokens = batch[column].values<std::int64_t>();
  const std::span<const std::int64_t> rows = batch["row"].values<std::int64_t>();
  for (std::size_t item = 0; item < rows.size(); ++item) {
    const std::size_t each = tokens.size() / rows.size();
    check_tokens<DataError>(*this, tokens.subspan(item * each, each), place_in(batch, item));
  }
}

}  // namespace shardwave
