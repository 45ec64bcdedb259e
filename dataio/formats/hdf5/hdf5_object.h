#pragma once

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <string>
#include <utility>

#include "shardwave/dataio/core/error.h"
#include "shardwave/dataio/core/text.h"
#include "shardwave/dataio/formats/hdf5/hdf5_array.h"
#include "shardwave/dataio/formats/hdf5/library.h"

namespace shardwave {

/// One object of a file, whose failures name both. Use it under an Hdf5Lock; `file` outlives it.
class Hdf5Object {
 public:
  Hdf5Object(const std::string& file, std::string key, hid_t id)
      : file_(&file), key_(std::move(key)), id_(checked(id)) {}

  hid_t id() const { return *id_; }
  const std::string& file() const { return *file_; }
  const std::string& key() const { return key_; }

  template <class Result>
  Result checked(Result result) const {
    if (result < 0) throw_hdf5_error(*file_, fmt::format("read '{}'", excerpt(key_)));
    return result;
  }

  [[noreturn]] void refuse(const std::string& finding, const std::string& remedy) const {
    throw DataError({.file = *file_}, fmt::format("'{}' {}", excerpt(key_), finding), remedy);
  }

  Hdf5Id type() const { return Hdf5Id(checked(H5(H5Dget_type)(id()))); }
  Hdf5Id space() const { return Hdf5Id(checked(H5(H5Dget_space)(id()))); }

  Shape shape() const {
    std::array<hsize_t, H5S_MAX_RANK> lengths{};
    const int axes = checked(H5(H5Sget_simple_extent_dims)(*space(), lengths.data(), nullptr));
    Shape shape(lengths.begin(), lengths.begin() + axes);
    std::int64_t bytes = sizeof(ArrayEncoding::fill);
    for (const std::int64_t length : shape) {
      if (length < 0 || __builtin_mul_overflow(bytes, std::max<std::int64_t>(length, 1), &bytes))
        refuse("claims more values than a file can hold", "the file is damaged, so copy it again");
    }
    return shape;
  }

  /// Whether an external link has led to another file.
  bool is_elsewhere() const {
    std::string name(file_->size() + 1, '\0');
    name.resize(checked(H5(H5Fget_name)(id(), name.data(), name.size())));
    return name != *file_;
  }

 private:
  const std::string* file_;
  std::string key_;
  Hdf5Id id_;
};

}  // namespace shardwave
