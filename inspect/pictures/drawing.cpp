#include "shardwave/inspect/pictures/drawing.h"

#include <fmt/core.h>
#include <kissfft.hh>

#include <algorithm>
#include <bit>
#include <cmath>
#include <complex>
#include <numbers>

namespace shardwave {
namespace {

constexpr double kRangeDb = 80;

/// Of frames under a Hann window, whose length is even.
class PowerSpectrum {
 public:
  explicit PowerSpectrum(std::size_t length)
      : fft_(length / 2, /*inverse=*/false), window_(length), frame_(length), bins_(length / 2) {
    const auto count = static_cast<double>(length);
    for (std::size_t i = 0; i < length; ++i)
      window_[i] = (1 - std::cos(2 * std::numbers::pi * static_cast<double>(i) / count)) * 2 / count;
  }

  /// Adds the frame around `centre` to `power`, scaled so that a sine of full scale gives 1.
  void add(std::span<const float> samples, std::size_t centre, std::vector<double>& power) {
    for (std::size_t i = 0; i < frame_.size(); ++i) {
      const std::size_t at = centre + i - (frame_.size() / 2);  // Wraps around before the start.
      frame_[i] = at < samples.size() ? samples[at] * window_[i] : 0;
    }
    fft_.transform_real(frame_.data(), bins_.data());
    bins_[0].imag(0);  // The library keeps the bin of half the rate there.
    for (std::size_t i = 0; i < power.size(); ++i) power[i] += std::norm(bins_[i]);
  }

 private:
  kissfft<double> fft_;
  std::vector<double> window_;
  std::vector<double> frame_;
  std::vector<std::complex<double>> bins_;
};

}  // namespace

std::pair<std::size_t, std::size_t> items_of(std::size_t pixel, std::size_t pixels, std::size_t items) {
  const std::size_t first = pixel * items / pixels;
  return {first, std::max(first + 1, (pixel + 1) * items / pixels)};
}

std::string extent_of(std::size_t frames, std::optional<double> rate_hz) {
  return rate_hz ? fmt::format("{:.4g} s", static_cast<double>(frames) / *rate_hz)
                 : fmt::format("{} frames", frames);
}

Drawing spectrogram(std::span<const float> samples, std::size_t frames, std::optional<double> rate_hz,
                    const PictureSize& size) {
  const std::size_t channels = samples.size() / frames;
  const auto wanted = static_cast<std::size_t>(std::min(rate_hz.value_or(0) * 0.025, 4096.0));
  const std::size_t length = std::bit_ceil(std::max<std::size_t>(128, wanted));
  PowerSpectrum spectrum(length);
  std::vector<double> decibels(size.width * size.height);
  double brightest = -200 + kRangeDb;
  for (std::size_t x = 0; x < size.width; ++x) {
    const auto [first, end] = items_of(x, size.width, frames);
    const std::size_t windows = 1 + ((end - first - 1) / (length / 2));
    std::vector<double> power(length / 2);
    for (std::size_t i = 0; i < channels * windows; ++i) {
      spectrum.add(samples.subspan(i / windows * frames, frames),
                   first + ((end - first) * ((2 * (i % windows)) + 1) / (2 * windows)), power);
    }
    for (std::size_t y = 0; y < size.height; ++y) {
      const auto [low, high] = items_of(y, size.height, power.size());
      const double strongest = std::ranges::max(std::span(power).subspan(low, high - low));
      const double level = 10 * std::log10(1e-20 + (strongest / static_cast<double>(channels * windows)));
      decibels[(y * size.width) + x] = level;
      if (std::isfinite(level)) brightest = std::max(brightest, level);
    }
  }
  return {painted(decibels, size, brightest - kRangeDb, brightest),
          fmt::format("Spectrogram: {} across, 0 to {} upwards, {:.0f} to {:.0f} dB from dark to bright",
                      extent_of(frames, rate_hz),
                      rate_hz ? fmt::format("{:.6g} Hz", *rate_hz / 2) : "half the rate",
                      brightest - kRangeDb, brightest)};
}

}  // namespace shardwave
