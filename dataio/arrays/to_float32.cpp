#include "shardwave/dataio/arrays/to_float32.h"

#include <bit>
#include <cstring>

#include "shardwave/dataio/arrays/cast.h"
#include "shardwave/dataio/core/error.h"

namespace shardwave {
namespace {

template <class Stored, class Convert>
Array converted(const Array& array, Convert convert) {
  Array wide(DType::kFloat32, array.shape());
  const std::byte* in = array.bytes().data();
  for (float& value : wide.values<float>()) {
    Stored stored;
    std::memcpy(&stored, in, sizeof stored);
    in += sizeof stored;
    value = convert(stored);
  }
  return wide;
}

template <class Stored>
Array as_floats(const Array& array) {
  return converted<Stored>(array, [](Stored value) { return static_cast<float>(value); });
}

float from_float16(std::uint32_t half) {
  // With its fields in a float's places the value is 2^112 too small, subnormal or not.
  const std::uint32_t shifted = (half & 0x7FFFU) << 13U;
  const auto finite = std::bit_cast<std::uint32_t>(std::bit_cast<float>(shifted) * 0x1p112F);
  const std::uint32_t magnitude = (half & 0x7C00U) == 0x7C00U ? shifted | 0x7F800000U : finite;
  return std::bit_cast<float>(magnitude | ((half & 0x8000U) << 16U));
}

}  // namespace

Array to_float32(const Array& array) {
  switch (array.dtype()) {
    case DType::kFloat16:
      return converted<std::uint16_t>(array, [](std::uint32_t half) { return from_float16(half); });
    case DType::kBFloat16:
      return converted<std::uint16_t>(array,
                                      [](std::uint32_t upper) { return std::bit_cast<float>(upper << 16U); });
    case DType::kFloat32:
      return array;
    case DType::kFloat64:
      return as_floats<double>(array);
    case DType::kComplex64:
    case DType::kComplex128:
      throw UsageError({}, "complex numbers cannot become float32", "leave them as they are");
    default:
      return with_whole_type(array.dtype(), [&]<class Whole>(Whole) { return as_floats<Whole>(array); });
  }
}

}  // namespace shardwave
