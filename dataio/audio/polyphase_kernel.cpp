#include "shardwave/dataio/audio/polyphase_kernel.h"

#include <type_traits>

// Highway compiles this file once for each instruction set, and picks one at run time.
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "shardwave/dataio/audio/polyphase_kernel.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace shardwave::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;

using Tag = hn::CappedTag<float, kPolyphaseLanes>;

/// Where a group takes several vectors, two of them share each broadcast, and loads no longer set the pace.
bool runs_in_pairs() { return hn::Lanes(Tag()) < kPolyphaseLanes; }

std::int64_t tile_periods() { return runs_in_pairs() ? 6 : 8; }

/// The outputs of two neighbouring vectors in six periods. Each skips the taps that are zero in all its
/// lanes.
void run_pair(const PolyphaseShape& shape, const float* coefficients, const TapRange* ranges,
              const float* window, float* y) {
  const Tag d;
  const auto width = static_cast<std::int64_t>(hn::Lanes(d));
  const std::int64_t in_step = shape.period_in;
  // Vectors of some targets have no size, and so cannot be kept in an array.
  auto low0 = hn::Zero(d);
  auto low1 = low0;
  auto low2 = low0;
  auto low3 = low0;
  auto low4 = low0;
  auto low5 = low0;
  auto high0 = low0;
  auto high1 = low0;
  auto high2 = low0;
  auto high3 = low0;
  auto high4 = low0;
  auto high5 = low0;
  const auto add_taps = [&](auto to_low, auto to_high, std::int64_t first, std::int64_t end) HWY_ATTR {
    for (std::int64_t tap = first; tap < end; ++tap) {
      const auto low_weights = hn::Load(d, coefficients + (tap * kPolyphaseLanes));
      const auto high_weights = hn::Load(d, coefficients + (tap * kPolyphaseLanes) + width);
      const auto add = [&](std::int64_t period, auto& low, auto& high) HWY_ATTR {
        const auto x = hn::Set(d, window[tap + (period * in_step)]);
        if (to_low) low = hn::MulAdd(low_weights, x, low);
        if (to_high) high = hn::MulAdd(high_weights, x, high);
      };
      add(0, low0, high0);
      add(1, low1, high1);
      add(2, low2, high2);
      add(3, low3, high3);
      add(4, low4, high4);
      add(5, low5, high5);
    }
  };
  add_taps(std::true_type(), std::false_type(), ranges[0].first, ranges[width].first);
  add_taps(std::true_type(), std::true_type(), ranges[width].first, ranges[width - 1].end);
  add_taps(std::false_type(), std::true_type(), ranges[width - 1].end, ranges[(2 * width) - 1].end);
  const std::int64_t out_step = shape.period_out;
  const auto store = [&](std::int64_t period, const auto& low, const auto& high) HWY_ATTR {
    hn::StoreU(low, d, y + (period * out_step));
    hn::StoreU(high, d, y + (period * out_step) + width);
  };
  store(0, low0, high0);
  store(1, low1, high1);
  store(2, low2, high2);
  store(3, low3, high3);
  store(4, low4, high4);
  store(5, low5, high5);
}

/// The outputs of a whole group in eight periods.
void run_single(const PolyphaseShape& shape, const float* coefficients, const float* window, float* y) {
  const Tag d;
  const std::int64_t in_step = shape.period_in;
  const std::int64_t out_step = shape.period_out;
  const std::int64_t taps = shape.taps;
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
  hn::StoreU(sum0, d, y);
  hn::StoreU(sum1, d, y + out_step);
  hn::StoreU(sum2, d, y + (2 * out_step));
  hn::StoreU(sum3, d, y + (3 * out_step));
  hn::StoreU(sum4, d, y + (4 * out_step));
  hn::StoreU(sum5, d, y + (5 * out_step));
  hn::StoreU(sum6, d, y + (6 * out_step));
  hn::StoreU(sum7, d, y + (7 * out_step));
}

void run_tile(const PolyphaseShape& shape, const float* table, const TapRange* ranges, const float* in,
              float* out) {
  const auto width = static_cast<std::int64_t>(hn::Lanes(Tag()));
  for (std::int64_t group = 0; group < shape.groups; ++group) {
    const float* const window = in + shape.group_start(group);
    for (std::int64_t lane = 0; lane < kPolyphaseLanes; lane += 2 * width) {
      const float* const coefficients = table + (group * shape.taps * kPolyphaseLanes) + lane;
      const std::int64_t output = (group * kPolyphaseLanes) + lane;
      if (runs_in_pairs()) {
        run_pair(shape, coefficients, ranges + output, window, out + output);
      } else {
        run_single(shape, coefficients, window, out + output);
      }
    }
  }
}

const char* target_name() { return hwy::TargetName(HWY_TARGET); }

}  // namespace
}  // namespace shardwave::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace shardwave {

HWY_EXPORT(tile_periods);
HWY_EXPORT(run_tile);
HWY_EXPORT(target_name);

std::int64_t polyphase_tile_periods() { return HWY_DYNAMIC_DISPATCH(tile_periods)(); }

void run_polyphase_tile(const PolyphaseShape& shape, const float* table, const TapRange* ranges,
                        const float* in, float* out) {
  HWY_DYNAMIC_DISPATCH(run_tile)(shape, table, ranges, in, out);
}

std::string_view simd_level() { return HWY_DYNAMIC_DISPATCH(target_name)(); }

}  // namespace shardwave
#endif
