#include "shardwave/trainer/nn/spectral.h"

#include <cmath>

namespace shardwave {
namespace {

// Slaney's scale is linear up to the knee and logarithmic above it.
constexpr double kKneeHz = 1000;
constexpr double kKneeMel = 15;
double log_step() { return std::log(6.4) / 27; }

double mel_of(double hz) {
  return hz < kKneeHz ? hz * kKneeMel / kKneeHz : kKneeMel + (std::log(hz / kKneeHz) / log_step());
}

at::Tensor hz_of(const at::Tensor& mels) {
  return at::where(mels < kKneeMel, mels * (kKneeHz / kKneeMel),
                   kKneeHz * at::exp((mels - kKneeMel) * log_step()));
}

at::Tensor mel_filters(int sample_rate_hz, std::int64_t window, std::int64_t bands) {
  const at::Tensor corners = hz_of(at::linspace(0, mel_of(sample_rate_hz / 2.0), bands + 2, at::kDouble));
  const at::Tensor low = corners.narrow(0, 0, bands);
  const at::Tensor peak = corners.narrow(0, 1, bands);
  const at::Tensor high = corners.narrow(0, 2, bands);
  const at::Tensor bins = at::fft_rfftfreq(window, 1.0 / sample_rate_hz, at::kDouble).unsqueeze(1);
  const at::Tensor triangles =
      at::minimum((bins - low) / (peak - low), (high - bins) / (high - peak)).clamp_min(0);
  return (2 * triangles / (high - low)).to(at::kFloat);
}

}  // namespace

at::Tensor Stft::operator()(const at::Tensor& signals, std::int64_t pad_before,
                            std::int64_t pad_after) const {
  return at::fft_rfft(at::reflection_pad1d(signals, {pad_before, pad_after}).unfold(1, window(), hop()) *
                      window_);
}

MelSpectrogram::MelSpectrogram(int sample_rate_hz, std::int64_t window, std::int64_t bands)
    : stft_(window), filters_(mel_filters(sample_rate_hz, window, bands)) {}

at::Tensor MelSpectrogram::operator()(const at::Tensor& signals) const {
  return at::matmul(stft_(signals, stft_.window() / 2, stft_.window() / 2).abs(), filters_);
}

}  // namespace shardwave
