#pragma once

#include <cstdint>
#include <string>

#include "shardwave/dataio/core/error.h"
#include "shardwave/sharder/python/model_name.h"
#include "shardwave/trainer/recipes/recipe_config.h"

// Whether data fits a model. `key` is the config key that holds the model's value; the messages name both
// values. Nothing here needs LibTorch.
namespace shardwave {

struct Batch;

/// Of a stored row, or -1 if rows differ in it.
std::int64_t frames_of(const ColumnFormat& format);
/// Values in one frame: 1 for rows of one axis, and -1 if rows differ in it.
std::int64_t width_of(const ColumnFormat& format);

/// Of the training crops. Unset if they differ in it.
std::optional<std::int64_t> frames_in_crops(const CropFormat& crops, const std::string& column);
/// The model in that role which made the column, if there is such a column and it records one.
std::optional<Maker> maker_of(const CropFormat& crops, const std::string& column,
                              std::string_view role = kCodecRole);

/// Lets 21.53 stand for 44100/2048.
bool is_same_rate(double first_hz, double second_hz);

// These throw UsageError. What the format leaves open, such as the rate of a column without one, passes.
void check_width(const CropFormat& crops, const std::string& column, std::int64_t width,
                 const std::string& key);
void check_frames(const CropFormat& crops, const std::string& column, std::int64_t frames,
                  const std::string& key);
void check_rate(const CropFormat& crops, const std::string& column, double rate_hz, const std::string& key);

/// Tokens run from 0 to `size` - 1.
struct Vocabulary {
  std::string column;
  std::int64_t size = 0;
  std::string key;

  /// Before step 0, on some hundred rows from all over the split. Throws UsageError with the row.
  void check(const Dataset& split) const;
  /// For the rest. The batch holds the column as int64. Throws DataError with the row.
  void check(const Batch& batch) const;
};

/// The key of the source of a batch's item, and its row.
Place place_in(const Batch& batch, std::size_t item);

}  // namespace shardwave
