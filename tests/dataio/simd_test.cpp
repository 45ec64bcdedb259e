#include <gtest/gtest.h>

#include <algorithm>
#include <cmath>
#include <cstring>
#include <set>

#include "shardwave/dataio/arrays/cast.h"
#include "shardwave/dataio/audio/convert.h"
#include "shardwave/dataio/audio/pcm16_kernel.h"
#include "shardwave/dataio/audio/polyphase_kernel.h"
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

}  // namespace
}  // namespace shardwave::test
