#include "shardwave/dataio/audio/polyphase_kernel.h"

// Highway compiles this file once for each instruction set, and picks one at run time.
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "shardwave/dataio/audio/polyphase_kernel.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace shardwave::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;

void run_tile(const PolyphaseShape& shape, const float* table, const float* in, float* out) {
  static_assert(kPolyphasePeriods == 8);
  const hn::CappedTag<float, kPolyphaseLanes> d;
  const auto width = static_cast<std::int64_t>(hn::Lanes(d));
  const std::int64_t in_step = shape.period_in;
  const std::int64_t out_step = shape.period_out;
  const std::int64_t taps = shape.taps;
  for (std::int64_t group = 0; group < shape.groups; ++group) {
    const float* const window = in + shape.group_start(group);
    for (std::int64_t lane = 0; lane < kPolyphaseLanes; lane += width) {
      const float* coefficients = table + (group * taps * kPolyphaseLanes) + lane;
      // Vectors of some targets have no size, and so cannot be kept in an array.
      auto sum0 = hn::Zero(d);
      auto sum1 = sum0;
      auto sum2 = sum0;
      auto sum3 = sum0;
      auto sum4 = sum0;
      auto sum5 = sum0;
      auto sum6 = sum0;
      auto sum7 = sum0;
      for (std::int64_t tap = 0; tap < taps; ++tap) {
        const auto weights = hn::Load(d, coefficients + (tap * kPolyphaseLanes));
        const float* const x = window + tap;
        sum0 = hn::MulAdd(weights, hn::Set(d, x[0]), sum0);
        sum1 = hn::MulAdd(weights, hn::Set(d, x[in_step]), sum1);
        sum2 = hn::MulAdd(weights, hn::Set(d, x[2 * in_step]), sum2);
        sum3 = hn::MulAdd(weights, hn::Set(d, x[3 * in_step]), sum3);
        sum4 = hn::MulAdd(weights, hn::Set(d, x[4 * in_step]), sum4);
        sum5 = hn::MulAdd(weights, hn::Set(d, x[5 * in_step]), sum5);
        sum6 = hn::MulAdd(weights, hn::Set(d, x[6 * in_step]), sum6);
        sum7 = hn::MulAdd(weights, hn::Set(d, x[7 * in_step]), sum7);
      }
      float* const y = out + (group * kPolyphaseLanes) + lane;
      hn::StoreU(sum0, d, y);
      hn::StoreU(sum1, d, y + out_step);
      hn::StoreU(sum2, d, y + (2 * out_step));
      hn::StoreU(sum3, d, y + (3 * out_step));
      hn::StoreU(sum4, d, y + (4 * out_step));
      hn::StoreU(sum5, d, y + (5 * out_step));
      hn::StoreU(sum6, d, y + (6 * out_step));
      hn::StoreU(sum7, d, y + (7 * out_step));
    }
  }
}

const char* target_name() { return hwy::TargetName(HWY_TARGET); }

}  // namespace
}  // namespace shardwave::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace shardwave {

HWY_EXPORT(run_tile);
HWY_EXPORT(target_name);

void run_polyphase_tile(const PolyphaseShape& shape, const float* table, const float* in, float* out) {
  HWY_DYNAMIC_DISPATCH(run_tile)(shape, table, in, out);
}

std::string_view simd_level() { return HWY_DYNAMIC_DISPATCH(target_name)(); }

}  // namespace shardwave
#endif
