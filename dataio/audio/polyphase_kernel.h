#pragma once

#include <cstdint>
#include <string_view>

// The vector lanes are consecutive outputs and each input is broadcast to them, so no sum runs across lanes,
// and one load of coefficients serves the same outputs of several periods.
namespace shardwave {

inline constexpr std::int64_t kPolyphaseLanes = 16;

/// Periods in a tile, the work of one call: as many as suit this CPU's registers.
std::int64_t polyphase_tile_periods();

/// The taps outside of which a lane's coefficients are zero. Neither end falls from one lane to the next.
struct TapRange {
  std::int64_t first = 0;
  std::int64_t end = 0;
};

struct PolyphaseShape {
  /// The coefficients repeat after so many frames.
  std::int64_t period_in = 0;
  std::int64_t period_out = 0;
  /// Runs of kPolyphaseLanes outputs that cover a period. The last may run on into the next period.
  std::int64_t groups = 0;
  /// Inputs to each group.
  std::int64_t taps = 0;

  std::int64_t group_start(std::int64_t group) const {
    return group * kPolyphaseLanes * period_in / period_out;
  }
  std::int64_t tile_inputs() const {
    return ((polyphase_tile_periods() - 1) * period_in) + group_start(groups - 1) + taps;
  }
  std::int64_t tile_outputs() const {
    return ((polyphase_tile_periods() - 1) * period_out) + (groups * kPolyphaseLanes);
  }
};

/// `table` is (groups, taps, lanes), aligned to 64 bytes, and `ranges` (groups, lanes). Reads tile_inputs()
/// and writes tile_outputs().
void run_polyphase_tile(const PolyphaseShape& shape, const float* table, const TapRange* ranges,
                        const float* in, float* out);

/// The instruction set that was chosen for this CPU, such as "AVX2".
std::string_view simd_level();

}  // namespace shardwave
