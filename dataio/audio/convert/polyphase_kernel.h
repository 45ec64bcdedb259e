#pragma once

#include <array>
#include <cstdint>
#include <span>
#include <string_view>

// The vector lanes are consecutive outputs and each input is broadcast to them, so no sum runs across lanes,
// and one load of coefficients serves the same outputs of several periods.
//
// The filter is symmetric, and so is the pattern of inputs and outputs about the start and the middle of each
// period. Two outputs that mirror each other are then E + O and E - O, where E weighs the sums of mirrored
// inputs and O their differences. Near the mirror, that takes half the multiplications.
namespace shardwave {

inline constexpr std::int64_t kPolyphaseLanes = 16;

/// The taps outside of which a lane's coefficients are zero. Neither end falls from one lane to the next.
struct TapRange {
  std::int64_t first = 0;
  std::int64_t end = 0;
};

/// kPolyphaseLanes outputs after a mirror, and their images.
struct PolyphaseGroup {
  /// Among the mirror's taps.
  std::int64_t first_tap = 0;
  /// From that one on.
  std::array<TapRange, kPolyphaseLanes> ranges{};
  /// For E and for O, each as (taps, lanes) and aligned to 64 bytes.
  const float* even = nullptr;
  const float* odd = nullptr;

  std::int64_t taps() const { return ranges.back().end; }
};

/// Frames count from the start of the period.
struct PolyphaseMirror {
  /// Of a frame and its image.
  std::int64_t input_sum = 0;
  std::int64_t output_sum = 0;
  /// Pairs of inputs, from the mirror outwards. A multiple of kPolyphaseLanes.
  std::int64_t taps = 0;
  std::span<const PolyphaseGroup> groups;
  /// For each tap, if an output lies on the mirror and no group makes it.
  const float* centre = nullptr;

  std::int64_t first_input() const { return (input_sum + 1) / 2; }
  /// Of the first group.
  std::int64_t first_output() const { return output_sum == 0 ? 0 : (output_sum / 2) + 1; }
};

/// The coefficients repeat after so many frames.
struct PolyphasePeriod {
  std::int64_t inputs = 0;
  std::int64_t outputs = 0;
};

/// Periods in a tile, the work of one call: as many as suit this CPU's registers.
std::int64_t polyphase_tile_periods();

/// Makes the outputs about one mirror in each period of a tile. `in` and `out` are at the start of the first.
void run_polyphase_tile(const PolyphasePeriod& period, const PolyphaseMirror& mirror, const float* in,
                        float* out);

/// The instruction set that was chosen for this CPU, such as "AVX2".
std::string_view simd_level();

}  // namespace shardwave
