#include "shardwave/dataio/arrays/finite.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "shardwave/dataio/arrays/finite.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace shardwave::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;

/// Adding one to a full exponent carries into the sign.
template <class Bits>
bool no_exponent_is_full(std::span<const std::byte> bytes, Bits exponent) {
  const std::span values(reinterpret_cast<const Bits*>(bytes.data()), bytes.size() / sizeof(Bits));
  const auto one = static_cast<Bits>(exponent & -exponent);
  const hn::ScalableTag<Bits> d;
  const std::size_t width = hn::Lanes(d);
  const auto carries_at = [&](std::size_t i) HWY_ATTR {
    return hn::Add(hn::And(hn::LoadU(d, values.data() + i), hn::Set(d, exponent)), hn::Set(d, one));
  };
  auto carries = hn::Zero(d);
  std::size_t i = 0;
  for (; i + (4 * width) <= values.size(); i += 4 * width) {
    carries = hn::Or(carries, hn::Or(hn::Or(carries_at(i), carries_at(i + width)),
                                     hn::Or(carries_at(i + (2 * width)), carries_at(i + (3 * width)))));
  }
  for (; i < values.size(); ++i) {
    if ((values[i] & exponent) == exponent) return false;
  }
  return hn::AllFalse(d, hn::TestBit(carries, hn::Set(d, static_cast<Bits>(exponent + one))));
}

bool are_finite(DType dtype, std::span<const std::byte> values) {
  switch (dtype) {
    case DType::kFloat16:
      return no_exponent_is_full<std::uint16_t>(values, 0x7C00);
    case DType::kBFloat16:
      return no_exponent_is_full<std::uint16_t>(values, 0x7F80);
    case DType::kFloat32:
    case DType::kComplex64:
      return no_exponent_is_full<std::uint32_t>(values, 0x7F80'0000);
    case DType::kFloat64:
    case DType::kComplex128:
      return no_exponent_is_full<std::uint64_t>(values, 0x7FF0'0000'0000'0000);
    default:
      return true;
  }
}

}  // namespace
}  // namespace shardwave::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace shardwave {

HWY_EXPORT(are_finite);

bool all_finite(DType dtype, std::span<const std::byte> values) {
  return HWY_DYNAMIC_DISPATCH(are_finite)(dtype, values);
}

}  // namespace shardwave
#endif
