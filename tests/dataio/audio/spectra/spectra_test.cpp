#include <gmock/gmock.h>

#include <complex>
#include <numbers>

#include "shardwave/dataio/audio/spectra/convolution.h"
#include "shardwave/dataio/audio/spectra/log_mel.h"
#include "shardwave/dataio/core/random.h"
#include "support/simd_levels.h"

namespace shardwave::test {
namespace {

std::vector<float> normal_values(std::size_t count, RandomKey key) {
  std::vector<float> values(count);
  for (std::size_t i = 0; i < count; ++i) values[i] = static_cast<float>(key.with(i).normal());
  return values;
}

void expect_the_fourier_transform(std::size_t size) {
  const RealFft fft(size);
  const std::vector<float> samples = normal_values(size * kFftLanes, RandomKey(size));
  PlanarBuffer memory;
  const Planar buffers = memory.view(2, static_cast<std::int64_t>(fft.buffer_floats()));
  float* first = buffers.channel(0).data();
  float* second = buffers.channel(1).data();
  std::ranges::copy(samples, first);
  float* spectrum = fft.forward(first, second);
  for (std::size_t bin = 0; bin < fft.bins(); ++bin) {
    const std::size_t lane = bin % kFftLanes;
    std::complex<double> sum;
    for (std::size_t i = 0; i < size; ++i)
      sum +=
          double{samples[(i * kFftLanes) + lane]} *
          std::polar(1.0, -2 * std::numbers::pi * static_cast<double>(bin * i) / static_cast<double>(size));
    const float* found = spectrum + (bin * kFftPoint) + lane;
    ASSERT_LT(std::abs(std::complex<double>(found[0], found[kFftLanes]) - sum), 2e-6 * std::sqrt(size))
        << size << " " << bin;
  }
  const float* back = fft.inverse(spectrum, spectrum == first ? second : first);
  for (std::size_t i = 0; i < samples.size(); ++i)
    ASSERT_NEAR(2 * back[i] / static_cast<float>(size), samples[i], 4e-6) << size;
}

TEST(RealFft, IsTheFourierTransformForAnyFactorsAtEachSimdLevel) {
  at_each_simd_level([] {
    for (const std::size_t size : {2, 4, 6, 8, 16, 30, 122, 400, 512, 882})
      expect_the_fourier_transform(size);
  });
}

TEST(Convolution, IsTheSumOfProductsForAnyLengthsAtEachSimdLevel) {
  at_each_simd_level([] {
    for (std::uint64_t seed = 0; seed < 12; ++seed) {
      const RandomKey key(seed);
      const auto length = [&](const char* what) {
        return static_cast<std::size_t>(std::pow(20'000, key.with(what).uniform()));
      };
      const std::vector<float> dry = normal_values(seed == 0 ? 20'000 : length("signal"), key);
      const std::vector<float> response = normal_values(seed == 0 ? 8192 : length("response"), key.with(1));
      const std::size_t shift = key.with("shift").below(response.size());
      std::vector<float> wet = dry;
      convolve(wet, response, shift);
      for (std::size_t i = 0; i < dry.size(); i += 1 + (dry.size() / 50)) {
        double sum = 0;
        for (std::size_t tap = 0; tap < response.size() && tap <= i + shift; ++tap)
          sum += i + shift - tap < dry.size() ? double{response[tap]} * dry[i + shift - tap] : 0;
        ASSERT_NEAR(wet[i], sum, 3e-6 * std::sqrt(response.size())) << seed << " " << i;
      }
    }
  });
}

TEST(LogMel, AgreesBetweenSimdLevelsForClipsOfAnyLength) {
  for (const char* preset : {"kaldi", "whisper", "nemo", "hifigan", "vocos"}) {
    MelSettings settings = mel_preset(preset);
    settings.pad_seconds = std::min(settings.pad_seconds, 0.4);
    const LogMel log_mel(settings);
    for (const std::size_t count : {0, 1, 2, 90, 1000, 6399}) {
      const std::vector<float> samples = normal_values(count, RandomKey(count));
      const Array best = log_mel(samples);
      ASSERT_EQ(best.shape(), (Shape{settings.bands, log_mel.frames_for(std::ssize(samples))}));
      // Mirrored clips of a few samples have bands with nothing but rounding errors.
      if (count < 1000) continue;
      at_each_simd_level([&] {
        const Array own = log_mel(samples);
        for (std::size_t i = 0; i < own.values<float>().size(); ++i)
          ASSERT_NEAR(own.values<float>()[i], best.values<float>()[i], 2e-3) << preset;
      });
    }
  }
}

}  // namespace
}  // namespace shardwave::test
