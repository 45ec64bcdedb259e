#pragma once

#include <cstdint>

#include "shardwave/trainer/device/device.h"

// All of this runs in float32, or in float64 for such signals, even under autocast. Windows and filters are
// made once, on the model's device.
namespace shardwave {

/// A short-time Fourier transform with a periodic Hann window and a hop of a quarter of it.
class Stft {
 public:
  explicit Stft(std::int64_t window);

  std::int64_t window() const { return window_.sizes()[0]; }
  std::int64_t hop() const { return window() / 4; }

  /// (batch, time) to complex (batch, frames, bins), after padding each end with its reflection.
  at::Tensor operator()(const at::Tensor& signals, std::int64_t pad_before, std::int64_t pad_after) const;
  /// (batch, time) to (batch, frames, bins). Frame i is centred on the sample i hops in.
  at::Tensor magnitudes(const at::Tensor& signals) const;

 private:
  Constant window_;
};

/// Centred magnitude spectra through triangles of equal area on Slaney's mel scale, from 0 Hz to Nyquist.
class MelSpectrogram {
 public:
  MelSpectrogram(int sample_rate_hz, std::int64_t window, std::int64_t bands);

  /// (batch, time) to (batch, frames, bands).
  at::Tensor operator()(const at::Tensor& signals) const;

 private:
  Stft stft_;
  Constant filters_;  ///< (bins, bands).
};

/// Lowers the sample rate with a windowed sinc, as the julius package does. Unlike the loader's resamplers it
/// passes gradients. Its filters grow with the product of the two rates over their greatest common divisor.
class SincDownsampler {
 public:
  SincDownsampler(std::int64_t from_hz, std::int64_t to_hz);

  /// (batch, time) to (batch, floor(time * to_hz / from_hz)).
  at::Tensor operator()(const at::Tensor& signals) const;

 private:
  /// The two rates in lowest terms.
  std::int64_t from_;
  std::int64_t to_;
  std::int64_t reach_;
  Constant filters_;  ///< (to_, 1, taps).
};

}  // namespace shardwave
