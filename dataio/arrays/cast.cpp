#include "shardwave/dataio/arrays/cast.h"

#include <fmt/core.h>

#include <algorithm>
#include <bit>
#include <cstring>
#include <utility>

#include "shardwave/dataio/arrays/array_entry.h"
#include "shardwave/dataio/arrays/finite.h"
#include "shardwave/dataio/arrays/to_float32.h"
#include "shardwave/dataio/core/error.h"

namespace shardwave {
namespace {

bool is_whole(DType dtype) { return dtype <= DType::kUInt64; }

template <class Value>
std::span<Value> viewed_as(const Array& array) {
  return {reinterpret_cast<Value*>(array.bytes().data()), array.bytes().size() / sizeof(Value)};
}

template <class From, class Convert>
Array mapped(const Array& array, DType to, Convert convert) {
  Array result(to, array.shape());
  std::ranges::transform(viewed_as<From>(array), viewed_as<decltype(convert(From{}))>(result).begin(),
                         convert);
  return result;
}

template <class From, class To>
Array narrowed(const Array& array, DType to) {
  const std::span<From> values = viewed_as<From>(array);
  if (const auto misfit = std::ranges::find_if(values, [](From value) { return !std::in_range<To>(value); });
      misfit != values.end()) {
    throw DataError({}, fmt::format("the value {} does not fit {}", *misfit, name_of(to)),
                    "choose a wider type");
  }
  return mapped<From>(array, to, [](From value) { return static_cast<To>(value); });
}

constexpr std::uint32_t kSignBit = 0x8000'0000;
constexpr std::uint32_t kInfinityBits = 0x7F80'0000;

/// Drops the low `bits`, to the nearest and on a tie to the even.
std::uint32_t rounded(std::uint32_t value, unsigned bits) {
  return (value + (1U << (bits - 1)) - 1 + ((value >> bits) & 1U)) >> bits;
}

std::uint16_t to_float16(float value) {
  const auto bits = std::bit_cast<std::uint32_t>(value);
  const std::uint32_t magnitude = bits & ~kSignBit;
  // Beside 0.5, a float's last place is that of a subnormal float16, so the addition does the rounding.
  const std::uint32_t tiny = std::bit_cast<std::uint32_t>(std::bit_cast<float>(magnitude) + 0.5F) -
                             std::bit_cast<std::uint32_t>(0.5F);
  const std::uint32_t usual = std::min(rounded(magnitude - (112U << 23U), 13), 0x7C00U);
  const std::uint32_t finite = magnitude < std::bit_cast<std::uint32_t>(0x1p-14F) ? tiny : usual;
  return static_cast<std::uint16_t>((magnitude > kInfinityBits ? 0x7E00U : finite) |
                                    ((bits & kSignBit) >> 16U));
}

std::uint16_t to_bfloat16(float value) {
  const auto bits = std::bit_cast<std::uint32_t>(value);
  return static_cast<std::uint16_t>((bits & ~kSignBit) > kInfinityBits ? 0x7FC0U : rounded(bits, 16));
}

/// `kSize` is the size of an item where that is known, which makes its copy one instruction.
template <std::size_t kSize>
void transpose(const std::byte* in, std::byte* out, std::size_t rows, std::size_t columns,
               std::size_t any_size) {
  constexpr std::size_t kTile = 32;
  const std::size_t size = kSize > 0 ? kSize : any_size;
  for (std::size_t tile = 0; tile < rows; tile += kTile) {
    for (std::size_t column = 0; column < columns; ++column) {
      for (std::size_t row = tile; row < std::min(rows, tile + kTile); ++row)
        std::memcpy(out + (((column * rows) + row) * size), in + (((row * columns) + column) * size), size);
    }
  }
}

}  // namespace

std::vector<std::string> dtype_names() {
  std::vector<std::string> names;
  for (int i = 0; i <= static_cast<int>(DType::kComplex128); ++i)
    names.emplace_back(name_of(static_cast<DType>(i)));
  return names;
}

bool is_floating(DType dtype) { return dtype >= DType::kFloat16 && dtype <= DType::kFloat64; }

bool can_cast(DType from, DType to) {
  if (is_floating(to)) return is_whole(from) || is_floating(from);
  return from == to || (is_whole(from) && is_whole(to) && to != DType::kBool);
}

Array cast(const Array& array, DType to) {
  if (array.dtype() == to) return array;
  if (!can_cast(array.dtype(), to)) throw std::logic_error("cast: there is no such conversion");
  if (to == DType::kFloat32) return to_float32(array);
  if (to == DType::kFloat16)
    return mapped<float>(to_float32(array), to, [](float x) { return to_float16(x); });
  if (to == DType::kBFloat16)
    return mapped<float>(to_float32(array), to, [](float x) { return to_bfloat16(x); });
  if (is_floating(array.dtype()))
    return mapped<float>(to_float32(array), to, [](float x) { return double{x}; });
  return with_whole_type(array.dtype(), [&]<class From>(From) {
    if (to == DType::kFloat64) return mapped<From>(array, to, [](From x) { return static_cast<double>(x); });
    return with_whole_type(to, [&]<class To>(To) { return narrowed<From, To>(array, to); });
  });
}

bool all_finite(const Array& array) { return all_finite(array.dtype(), array.bytes()); }

Array with_axis_moved(const Array& array, std::size_t from, std::size_t to) {
  if (from == to) return array;
  Shape shape = array.shape();
  const auto axis = shape.begin() + static_cast<std::ptrdiff_t>(from);
  const std::size_t before = array_bytes(DType::kUInt8, Shape(shape.begin(), axis));
  const std::size_t after = array_bytes(DType::kUInt8, Shape(axis + 1, shape.end()));
  const auto length = static_cast<std::size_t>(*axis);
  const bool to_front = to == 0;
  std::rotate(to_front ? shape.begin() : axis, to_front ? axis : axis + 1, to_front ? axis + 1 : shape.end());

  // Either way it is a number of matrices, each of which is transposed.
  const std::size_t rows = to_front ? before : length;
  const std::size_t columns = to_front ? length : after;
  if (rows == 1 || columns == 1) return reshaped(array, shape);
  const std::size_t size = size_of(array.dtype()) * (to_front ? after : 1);
  auto* copy = transpose<0>;
  if (size == 2) copy = transpose<2>;
  if (size == 4) copy = transpose<4>;
  if (size == 8) copy = transpose<8>;
  Array moved(array.dtype(), shape);
  for (std::size_t at = 0; at < array.bytes().size(); at += rows * columns * size)
    copy(&array.bytes()[at], &moved.bytes()[at], rows, columns, size);
  return moved;
}

}  // namespace shardwave
