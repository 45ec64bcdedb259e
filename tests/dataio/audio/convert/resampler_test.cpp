#include <gmock/gmock.h>

#include <algorithm>
#include <cmath>
#include <numbers>

#include "shardwave/dataio/audio/convert.h"
#include "shardwave/dataio/core/random.h"
#include "support/clips.h"

namespace shardwave {
namespace {

using test::Clip;

struct Rates {
  int from_hz = 0;
  int to_hz = 0;
};

double phase_at(double tone_hz, std::int64_t frame, int rate_hz) {
  return (2 * std::numbers::pi * tone_hz * static_cast<double>(frame) / rate_hz) + 0.4;
}

double decibels(double ratio) { return 20 * std::log10(ratio); }

/// What the resampler makes of a full-scale tone, away from the clip's ends.
struct Response {
  Response(Rates rates, double tone_hz) {
    constexpr std::int64_t kMargin = 1500;
    constexpr std::int64_t kFrames = 2000;
    Clip tone{{(kFrames + (2 * kMargin)) * rates.from_hz / rates.to_hz, rates.from_hz, 1}};
    for (std::int64_t i = 0; float& sample : tone.samples)
      sample = static_cast<float>(std::sin(phase_at(tone_hz, i++, rates.from_hz)));
    const Clip out =
        test::read_clip(*converted(test::decoder_of(tone), {.sample_rate = rates.to_hz}), kMargin, kFrames);

    // The ideal output is that tone with no delay; whatever is not a multiple of it is alias, image or noise.
    const bool passes = 2 * tone_hz < rates.to_hz;
    const auto ideal = [&](std::int64_t i) {
      return passes ? std::sin(phase_at(tone_hz, kMargin + i, rates.to_hz)) : 0;
    };
    double along = 0;
    double norm = 0;
    for (std::int64_t i = 0; const float sample : out.samples) {
      along += sample * ideal(i);
      norm += std::pow(ideal(i++), 2);
    }
    gain = passes ? along / norm : 0;
    double squares = 0;
    for (std::int64_t i = 0; const float sample : out.samples)
      squares += std::pow(sample - (gain * ideal(i++)), 2);
    residue = std::sqrt(2 * squares / kFrames);
  }

  double gain = 0;
  double residue = 0;
};

class CommonRates : public testing::TestWithParam<Rates> {};

TEST_P(CommonRates, AreFlatToNineTenthsOfTheLowerNyquist) {
  const double nyquist_hz = std::min(GetParam().from_hz, GetParam().to_hz) / 2.0;
  for (int percent = 2; percent <= 90; percent += 2) {
    EXPECT_NEAR(decibels(Response(GetParam(), nyquist_hz * percent / 100).gain), 0, 0.05) << percent;
  }
}

TEST_P(CommonRates, KeepAliasesAndImagesBelow110Decibels) {
  const double nyquist_hz = std::min(GetParam().from_hz, GetParam().to_hz) / 2.0;
  // The steps are finest around the lower Nyquist frequency, where the filter is weakest.
  for (int step = -30; step <= 60; ++step) {
    const double tone_hz = nyquist_hz * (1.0003 + (step * std::abs(step) / 1000.0));
    if (2 * tone_hz >= GetParam().from_hz) break;
    EXPECT_LT(decibels(Response(GetParam(), tone_hz).residue), -110) << tone_hz;
  }
}

TEST_P(CommonRates, GiveARangeBitForBitAsTheWholeDoes) {
  const auto clip = converted(test::decoder_of(test::noise({9001, GetParam().from_hz, 2}, 1)),
                              {.sample_rate = GetParam().to_hz});
  const Clip whole = test::read_all(*clip);
  const auto frames = static_cast<std::uint64_t>(whole.format.frames);
  EXPECT_EQ(frames, std::ceil(9001.0 * GetParam().to_hz / GetParam().from_hz));
  for (std::uint64_t seed = 0; seed < 40; ++seed) {
    const std::uint64_t first = seed < 2 ? seed * (frames - 1) : RandomKey(seed).below(frames);
    const auto count = static_cast<std::int64_t>(1 + RandomKey(seed).with(1).below(frames - first));
    const auto start = static_cast<std::int64_t>(first);
    ASSERT_TRUE(test::read_clip(*clip, start, count) == whole.slice(start, count)) << first << " " << count;
  }
}

INSTANTIATE_TEST_SUITE_P(Resampler, CommonRates,
                         testing::Values(Rates{44'100, 48'000}, Rates{48'000, 44'100}, Rates{48'000, 16'000},
                                         Rates{44'100, 16'000}, Rates{16'000, 48'000}, Rates{8000, 44'100},
                                         Rates{22'050, 24'000}, Rates{96'000, 44'100}, Rates{44'100, 8000},
                                         Rates{11'025, 32'000}),
                         [](const auto& rates) {
                           return std::to_string(rates.param.from_hz) + "To" +
                                  std::to_string(rates.param.to_hz);
                         });

TEST(Resampler, LibsamplerateTakesOddRatiosAndRequests) {
  for (const auto& [from_hz, target] :
       {std::pair<int, AudioTarget>{35'467, {.sample_rate = 48'000}},
        {48'000, {.sample_rate = 16'001}},
        {44'100, {.sample_rate = 48'000, .resampler = ResamplerKind::kLibsamplerate}}}) {
    Clip tone{{from_hz, from_hz, 1}};
    for (std::int64_t i = 0; float& sample : tone.samples)
      sample = static_cast<float>(std::sin(phase_at(3000, i++, from_hz)));
    const auto clip = converted(test::decoder_of(tone), target);
    const int to_hz = clip->format().sample_rate_hz;
    ASSERT_EQ(clip->format().frames, to_hz);
    for (const std::int64_t first : {1000, 7777, 14'001}) {
      for (std::int64_t i = first; const float sample : test::read_clip(*clip, first, 500).samples) {
        ASSERT_NEAR(sample, std::sin(phase_at(3000, i++, to_hz)), 1e-3) << from_hz << " " << i;
      }
    }
  }
}

TEST(Resampler, TheRequestForLibsamplerateIsHeeded) {
  const auto resampled = [](ResamplerKind kind) {
    return test::read_all(*converted(test::decoder_of(test::noise({2000, 44'100, 1}, 0)), {48'000, 1, kind}));
  };
  EXPECT_FALSE(resampled(ResamplerKind::kAuto) == resampled(ResamplerKind::kLibsamplerate));
}

}  // namespace
}  // namespace shardwave
