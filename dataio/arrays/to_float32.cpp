#include "shardwave/dataio/arrays/to_float32.h"

#include <bit>
#include <cstring>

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
Array cast(const Array& array) {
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
    case DType::kBool:
    case DType::kUInt8:
      return cast<std::uint8_t>(array);
    case DType::kInt8:
      return cast<std::int8_t>(array);
    case DType::kInt16:
      return cast<std::int16_t>(array);
    case DType::kUInt16:
      return cast<std::uint16_t>(array);
    case DType::kInt32:
      return cast<std::int32_t>(array);
    case DType::kUInt32:
      return cast<std::uint32_t>(array);
    case DType::kInt64:
      return cast<std::int64_t>(array);
    case DType::kUInt64:
      return cast<std::uint64_t>(array);
    case DType::kFloat16:
      return converted<std::uint16_t>(array, [](std::uint32_t half) { return from_float16(half); });
    case DType::kBFloat16:
      return converted<std::uint16_t>(array,
                                      [](std::uint32_t upper) { return std::bit_cast<float>(upper << 16U); });
    case DType::kFloat32:
      return array;
    case DType::kFloat64:
      return cast<double>(array);
    default:
      throw UsageError({}, "complex numbers cannot become float32", "leave them as they are");
  }
}

}  // namespace shardwave
