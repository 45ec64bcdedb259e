#include "shardwave/dataio/audio/convert/polyphase_kernel.h"

#include <type_traits>

#include "shardwave/dataio/audio/samples/planar.h"

// Highway compiles this file once for each instruction set, and picks one at run time.
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "shardwave/dataio/audio/convert/polyphase_kernel.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace shardwave::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;

using Tag = hn::CappedTag<float, kPolyphaseLanes>;

/// Where a group takes several vectors, two of them share each broadcast, and loads no longer set the pace.
bool runs_in_pairs() { return hn::Lanes(Tag()) < kPolyphaseLanes; }

constexpr std::int64_t kMostPeriods = 8;
std::int64_t tile_periods() { return runs_in_pairs() ? 6 : kMostPeriods; }

/// Weighs the same taps of each period, which lie `in_step` apart, into `y` as (periods, lanes). This one
/// takes two vectors in six periods, and each skips the taps that are zero in all its lanes.
void weigh_pair(const float* coefficients, const TapRange* ranges, const float* window, std::int64_t in_step,
                float* y) {
  const Tag d;
  const auto width = static_cast<std::int64_t>(hn::Lanes(d));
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
  const auto store = [&](std::int64_t period, const auto& low, const auto& high) HWY_ATTR {
    hn::StoreU(low, d, y + (period * kPolyphaseLanes));
    hn::StoreU(high, d, y + (period * kPolyphaseLanes) + width);
  };
  store(0, low0, high0);
  store(1, low1, high1);
  store(2, low2, high2);
  store(3, low3, high3);
  store(4, low4, high4);
  store(5, low5, high5);
}

/// The same for all lanes at once, in eight periods.
void weigh_single(const float* coefficients, std::int64_t taps, const float* window, std::int64_t in_step,
                  float* y) {
  const Tag d;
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
  hn::StoreU(sum1, d, y + kPolyphaseLanes);
  hn::StoreU(sum2, d, y + (2 * kPolyphaseLanes));
  hn::StoreU(sum3, d, y + (3 * kPolyphaseLanes));
  hn::StoreU(sum4, d, y + (4 * kPolyphaseLanes));
  hn::StoreU(sum5, d, y + (5 * kPolyphaseLanes));
  hn::StoreU(sum6, d, y + (6 * kPolyphaseLanes));
  hn::StoreU(sum7, d, y + (7 * kPolyphaseLanes));
}

void weigh(const PolyphaseGroup& group, const float* coefficients, const float* folded, std::int64_t step,
           float* y) {
  const float* const window = folded + group.first_tap;
  if (!runs_in_pairs()) {
    weigh_single(coefficients, group.taps(), window, step, y);
    return;
  }
  for (std::size_t lane = 0; lane < kPolyphaseLanes; lane += 2 * hn::Lanes(Tag()))
    weigh_pair(coefficients + lane, &group.ranges[lane], window, step, y + lane);
}

void fold(const PolyphaseMirror& mirror, const float* in, float* sums, float* differences) {
  const Tag d;
  const auto width = static_cast<std::int64_t>(hn::Lanes(d));
  const std::int64_t taps = mirror.taps;
  const float* const after = in + mirror.first_input();
  const float* const before = in + (mirror.input_sum - mirror.first_input() + 1 - width);
  for (std::int64_t tap = 0; tap < taps; tap += width) {
    const auto own = hn::LoadU(d, after + tap);
    const auto image = hn::Reverse(d, hn::LoadU(d, before - tap));
    hn::StoreU(hn::Add(own, image), d, sums + tap);
    hn::StoreU(hn::Sub(own, image), d, differences + tap);
  }
}

void unfold(const float* evens, const float* odds, float* first_output, float* its_image) {
  const Tag d;
  const auto width = static_cast<std::int64_t>(hn::Lanes(d));
  for (std::int64_t lane = 0; lane < kPolyphaseLanes; lane += width) {
    const auto even = hn::LoadU(d, evens + lane);
    const auto odd = hn::LoadU(d, odds + lane);
    hn::StoreU(hn::Reverse(d, hn::Sub(even, odd)), d, its_image + (1 - width - lane));
    hn::StoreU(hn::Add(even, odd), d, first_output + lane);
  }
}

float dot(const float* coefficients, const float* sums, std::int64_t taps) {
  const Tag d;
  auto total = hn::Zero(d);
  for (std::int64_t tap = 0; tap < taps; tap += static_cast<std::int64_t>(hn::Lanes(d)))
    total = hn::MulAdd(hn::LoadU(d, coefficients + tap), hn::LoadU(d, sums + tap), total);
  return hn::GetLane(hn::SumOfLanes(d, total));
}

void run_tile(const PolyphasePeriod& period, const PolyphaseMirror& mirror, const float* in, float* out) {
  const std::int64_t periods = tile_periods();
  const std::int64_t taps = mirror.taps;
  thread_local PlanarBuffer buffer;
  const Planar folded = buffer.view(2, periods * taps);
  float* const sums = folded.channel(0).data();
  float* const differences = folded.channel(1).data();
  for (std::int64_t i = 0; i < periods; ++i)
    fold(mirror, in + (i * period.inputs), sums + (i * taps), differences + (i * taps));
  std::int64_t output = mirror.first_output();
  for (const PolyphaseGroup& group : mirror.groups) {
    alignas(64) std::array<float, kMostPeriods * kPolyphaseLanes> evens;
    alignas(64) std::array<float, kMostPeriods * kPolyphaseLanes> odds;
    weigh(group, group.even, sums, taps, evens.data());
    weigh(group, group.odd, differences, taps, odds.data());
    for (std::int64_t i = 0; i < periods; ++i) {
      float* const start = out + (i * period.outputs);
      unfold(evens.data() + (i * kPolyphaseLanes), odds.data() + (i * kPolyphaseLanes), start + output,
             start + (mirror.output_sum - output));
    }
    output += kPolyphaseLanes;
  }
  for (std::int64_t i = 0; mirror.centre != nullptr && i < periods; ++i)
    out[(i * period.outputs) + (mirror.output_sum / 2)] = dot(mirror.centre, sums + (i * taps), taps);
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

void run_polyphase_tile(const PolyphasePeriod& period, const PolyphaseMirror& mirror, const float* in,
                        float* out) {
  HWY_DYNAMIC_DISPATCH(run_tile)(period, mirror, in, out);
}

std::string_view simd_level() { return HWY_DYNAMIC_DISPATCH(target_name)(); }

}  // namespace shardwave
#endif
