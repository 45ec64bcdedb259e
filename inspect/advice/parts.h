#pragma once

#include <string>
#include <string_view>

#include "shardwave/dataio/core/array.h"
#include "shardwave/dataio/io/byte_source.h"
#include "shardwave/inspect/advice/advice.h"

namespace shardwave {

Advice advise_on_hdf5(const std::filesystem::path& file);
Advice advise_on_folder(const std::filesystem::path& folder);

/// What a path such as "val/codes" or "speech_train_vae" says.
struct NameParts {
  explicit NameParts(std::string_view name);

  std::string split = "train";
  /// The other words.
  std::string rest;
};

/// A dataset.json with these "splits", a column on each line.
std::string description_of(const Json& splits);

/// The type of number that a file without a header most likely holds.
DType guess_dtype(const ByteSource& file);
/// The likely shape of rows of so many values. `name` is the column's.
Shape guess_shape(const ByteSource& file, DType dtype, std::int64_t values, const std::string& name);

}  // namespace shardwave
