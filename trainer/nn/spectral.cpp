#include "shardwave/trainer/nn/spectral.h"

#include <cmath>
#include <numbers>
#include <numeric>

#include "shardwave/trainer/nn/precision.h"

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

constexpr double kZeroCrossings = 24;
constexpr double kRolloff = 0.945;

/// One filter for each of the `to` outputs that `from` inputs give.
at::Tensor sinc_filters(std::int64_t from, std::int64_t to, std::int64_t reach) {
  const at::Tensor inputs = at::arange(-reach, reach + from, at::kDouble) / from;
  const at::Tensor outputs = at::arange(to, at::kDouble).unsqueeze(1) / to;
  const at::Tensor crossings =
      ((inputs - outputs) * (kRolloff * static_cast<double>(to))).clamp(-kZeroCrossings, kZeroCrossings);
  const at::Tensor filters =
      at::sinc(crossings) * at::cos(crossings * (std::numbers::pi / 2 / kZeroCrossings)).square();
  return (filters / filters.sum(1, /*keepdim=*/true)).unsqueeze(1).to(at::kFloat);
}

}  // namespace

Stft::Stft(std::int64_t window) : window_(at::hann_window(window, at::kFloat)) {}

at::Tensor Stft::operator()(const at::Tensor& signals, std::int64_t pad_before,
                            std::int64_t pad_after) const {
  const Autocast exact(at::kFloat);
  const at::Tensor padded = at::reflection_pad1d(widened(signals), {pad_before, pad_after});
  return at::fft_rfft(padded.unfold(1, window(), hop()) * window_.like(padded));
}

at::Tensor Stft::magnitudes(const at::Tensor& signals) const {
  return (*this)(signals, window() / 2, window() / 2).abs();
}

MelSpectrogram::MelSpectrogram(int sample_rate_hz, std::int64_t window, std::int64_t bands)
    : stft_(window), filters_(mel_filters(sample_rate_hz, window, bands)) {}

at::Tensor MelSpectrogram::operator()(const at::Tensor& signals) const {
  const Autocast exact(at::kFloat);
  const at::Tensor magnitudes = stft_.magnitudes(signals);
  return at::matmul(magnitudes, filters_.like(magnitudes));
}

SincDownsampler::SincDownsampler(std::int64_t from_hz, std::int64_t to_hz)
    : from_(from_hz / std::gcd(from_hz, to_hz)),
      to_(to_hz / std::gcd(from_hz, to_hz)),
      reach_(static_cast<std::int64_t>(
          std::ceil(kZeroCrossings * static_cast<double>(from_) / (kRolloff * static_cast<double>(to_))))),
      filters_(sinc_filters(from_, to_, reach_)) {}

at::Tensor SincDownsampler::operator()(const at::Tensor& signals) const {
  if (from_ == to_) return signals;
  const Autocast exact(at::kFloat);
  const at::Tensor padded = at::replication_pad1d(widened(signals).unsqueeze(1), {reach_, reach_ + from_});
  const at::Tensor phases = at::conv1d(padded, filters_.like(padded), {}, from_);
  return phases.transpose(1, 2).flatten(1).narrow(1, 0, signals.size(1) * to_ / from_);
}

}  // namespace shardwave
