#include <gtest/gtest.h>

#include <algorithm>
#include <cmath>
#include <cstring>
#include <numbers>
#include <set>

#include "shardwave/dataio/arrays/cast.h"
#include "shardwave/dataio/audio/convert.h"
#include "shardwave/dataio/audio/convert/polyphase_kernel.h"
#include "shardwave/dataio/audio/samples/pcm16_kernel.h"
#include "shardwave/dataio/core/random.h"
#include "support/clips.h"
#include "support/simd_levels.h"

namespace shardwave::test {
namespace {

TEST(Simd, EachLevelIsReallyChosen) {
  std::set<std::string_view> chosen;
  at_each_simd_level([&] { EXPECT_TRUE(chosen.insert(simd_level()).second); });
  EXPECT_FALSE(chosen.empty());
}

void expect_pcm16_round_trip(Clip clip) {
  const int channels = clip.format.channels;
  std::vector<std::byte> bytes(1 + (2 * clip.samples.size()));
  const std::uint64_t clipped = to_pcm16(clip.planar(), &bytes[1]);
  EXPECT_EQ(clipped, std::ranges::count_if(clip.samples, [](float sample) { return std::abs(sample) > 1; }));
  Clip back{clip.format};
  from_pcm16(&bytes[1], back.planar());
  for (std::size_t i = 0; i < clip.samples.size(); ++i) {
    const auto channel = static_cast<int>(i % channels);
    const double sample = clip.planar().channel(channel)[i / channels];
    std::int16_t stored = 0;
    std::memcpy(&stored, &bytes[1 + (2 * i)], sizeof stored);
    ASSERT_EQ(stored, std::clamp(std::nearbyint(sample * 32768), -32768.0, 32767.0)) << sample;
    ASSERT_EQ(back.planar().channel(channel)[i / channels], stored / 32768.0);
  }
}

TEST(Simd, Pcm16IsRoundedToTheNearestAndReadBack) {
  for (const int channels : {1, 2, 3}) {
    Clip clip = noise({4099, 8000, channels}, 1);
    // Ties, and values beyond the range.
    for (float& sample : clip.samples) sample *= 2.25F;
    std::ranges::copy(std::array{1.0F, -1.0F, 1e10F, -1e10F, 0.99999F, -0.0F, 1.00001F},
                      clip.samples.begin());
    at_each_simd_level([&] { expect_pcm16_round_trip(clip); });
  }
}

TEST(Simd, OneValueThatIsNotFiniteIsFoundAnywhere) {
  for (const DType dtype : {DType::kFloat16, DType::kBFloat16, DType::kFloat32, DType::kFloat64}) {
    const Array values(DType::kFloat32, {277});
    std::ranges::fill(values.values<float>(), -65504.0F);
    at_each_simd_level([&] {
      EXPECT_TRUE(all_finite(cast(values, dtype)));
      for (std::size_t i = 0; float& value : values.values<float>()) {
        const float before = std::exchange(value, std::array{NAN, INFINITY, -INFINITY}[i++ % 3]);
        EXPECT_FALSE(all_finite(cast(values, dtype))) << name_of(dtype) << " " << i;
        value = before;
      }
    });
  }
}

TEST(Simd, ResamplingAgreesBetweenLevelsAndWithItsOwnSlices) {
  for (const auto& [from_hz, to_hz] :
       {std::pair{44'100, 48'000}, {48'000, 16'000}, {8000, 44'100}, {96'000, 1000}}) {
    const auto clip = converted(decoder_of(noise({3001, from_hz, 1}, 2)), {.sample_rate = to_hz});
    const Clip usual = read_all(*clip);
    const std::int64_t third = usual.format.frames / 3;
    at_each_simd_level([&] {
      const Clip whole = read_all(*clip);
      for (std::size_t i = 0; i < whole.samples.size(); ++i)
        ASSERT_NEAR(whole.samples[i], usual.samples[i], 2e-6);
      EXPECT_TRUE(read_clip(*clip, third, third) == whole.slice(third, third));
    });
  }
}

/// The filter that docs/audio.md describes, summed plainly and in doubles.
double filtered(const Clip& clip, int to_hz, std::int64_t frame) {
  const double from_hz = clip.format.sample_rate_hz;
  const double lower = std::min(1.0, to_hz / from_hz);
  double sum = 0;
  for (std::int64_t i = 0; i < clip.format.frames; ++i) {
    const double distance = lower * (static_cast<double>(i) - (static_cast<double>(frame) * from_hz / to_hz));
    if (std::abs(distance) > 64 - 1e-9) continue;
    const double angle = std::numbers::pi * 0.9415 * distance;
    const double window = std::cyl_bessel_i(0.0, 11.7 * std::sqrt(1 - std::pow(distance / 64, 2))) /
                          std::cyl_bessel_i(0.0, 11.7);
    sum += clip.samples[i] * lower * 0.9415 * window * (angle == 0 ? 1 : std::sin(angle) / angle);
  }
  return sum;
}

TEST(Simd, TheFoldedFilterIsThePlainOneForAnyRatio) {
  for (std::uint64_t seed = 0; seed < 60; ++seed) {
    const std::uint64_t most = seed % 2 == 0 ? 12 : 400;
    const auto rate = [&](const char* name) {
      return static_cast<int>(most + RandomKey(seed).with(name).below(4 * most));
    };
    const Clip clip = noise({1500, rate("from"), 1}, seed);
    const int to_hz = rate("to");
    if (to_hz == clip.format.sample_rate_hz) continue;
    const auto resampled = converted(decoder_of(clip), {.sample_rate = to_hz});
    const Clip whole = read_all(*resampled);
    for (std::int64_t frame = 0; frame < whole.format.frames; ++frame) {
      if (RandomKey(seed).with(frame).below(32) > 0) continue;
      ASSERT_NEAR(whole.samples[frame], filtered(clip, to_hz, frame), 2e-6) << seed << " " << frame;
      const std::int64_t frames = std::min(whole.format.frames - frame, 1 + (frame % 200));
      ASSERT_TRUE(read_clip(*resampled, frame, frames) == whole.slice(frame, frames)) << seed << " " << frame;
    }
  }
}

}  // namespace
}  // namespace shardwave::test
