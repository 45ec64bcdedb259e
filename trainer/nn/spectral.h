#pragma once

#include <cstdint>

#include "shardwave/trainer/nn/aten.h"

namespace shardwave {

/// A short-time Fourier transform with a periodic Hann window and a hop of a quarter of it.
class Stft {
 public:
  explicit Stft(std::int64_t window) : window_(at::hann_window(window, at::kFloat)) {}

  std::int64_t window() const { return window_.size(0); }
  std::int64_t hop() const { return window() / 4; }

  /// (batch, time) to complex (batch, frames, bins), after padding each end with its reflection.
  at::Tensor operator()(const at::Tensor& signals, std::int64_t pad_before, std::int64_t pad_after) const;

 private:
  at::Tensor window_;
};

/// Centred magnitude spectra through triangles of equal area on Slaney's mel scale, from 0 Hz to Nyquist.
class MelSpectrogram {
 public:
  MelSpectrogram(int sample_rate_hz, std::int64_t window, std::int64_t bands);

  /// (batch, time) to (batch, frames, bands).
  at::Tensor operator()(const at::Tensor& signals) const;

 private:
  Stft stft_;
  at::Tensor filters_;  ///< (bins, bands).
};

}  // namespace shardwave
