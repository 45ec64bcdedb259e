#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <stdexcept>
#include <string_view>
#include <vector>

namespace shardwave {

enum class DType : std::uint8_t {
  kBool,
  kInt8,
  kUInt8,
  kInt16,
  kUInt16,
  kInt32,
  kUInt32,
  kInt64,
  kUInt64,
  kFloat16,
  kBFloat16,
  kFloat32,
  kFloat64,
  kComplex64,
  kComplex128,
};

/// As numpy and PyTorch spell it: "float32".
std::string_view name_of(DType dtype);
std::size_t size_of(DType dtype);

template <class T>
constexpr DType dtype_of() {
  if constexpr (std::is_same_v<T, float>) {
    return DType::kFloat32;
  } else if constexpr (std::is_same_v<T, double>) {
    return DType::kFloat64;
  } else {
    static_assert(std::is_same_v<T, std::int64_t>);
    return DType::kInt64;
  }
}

using Shape = std::vector<std::int64_t>;

/// Size of an array's values. Throws DataError for a negative length or more than kMaxArrayBytes.
std::size_t array_bytes(DType dtype, const Shape& shape);

/// Uninitialised memory, aligned for any vector instruction.
std::shared_ptr<std::byte> allocate_bytes(std::size_t size);

/// Row-major values in native byte order. Copies share the memory, which lives as long as any of them.
class Array {
 public:
  /// The values are uninitialised.
  Array(DType dtype, Shape shape);
  /// `memory` holds at least array_bytes(dtype, shape).
  Array(DType dtype, Shape shape, std::shared_ptr<std::byte> memory);

  DType dtype() const { return dtype_; }
  const Shape& shape() const { return shape_; }
  std::span<std::byte> bytes() const { return {memory_.get(), size_bytes_}; }

  template <class T>
  std::span<T> values() const {
    if (dtype_of<T>() != dtype_) throw std::logic_error("Array::values: the array has another type");
    return {reinterpret_cast<T*>(memory_.get()), size_bytes_ / sizeof(T)};
  }

 private:
  DType dtype_;
  Shape shape_;
  std::size_t size_bytes_;
  std::shared_ptr<std::byte> memory_;
};

}  // namespace shardwave
