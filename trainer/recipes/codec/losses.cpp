#include "shardwave/trainer/recipes/codec/losses.h"

#include <algorithm>

#include "shardwave/trainer/nn/precision.h"

namespace shardwave {
namespace {

constexpr double kMagnitudeFloor = 1e-5;
constexpr std::int64_t kLongWindow = 2048;
constexpr std::int64_t kShortWindow = 512;

/// Without axes, so it adds to tensors on any device.
at::Tensor zero() { return at::zeros({}, at::kFloat); }

at::Tensor log_distance(const at::Tensor& a, const at::Tensor& b) {
  return at::l1_loss(a.clamp_min(kMagnitudeFloor).log10(), b.clamp_min(kMagnitudeFloor).log10());
}

/// Of the logarithms of the powers, and of the magnitudes themselves.
at::Tensor spectral_distance(const at::Tensor& a, const at::Tensor& b) {
  return (2 * log_distance(a, b)) + at::l1_loss(a, b);
}

at::Tensor si_sdr(const at::Tensor& fake, const at::Tensor& real) {
  constexpr double kEpsilon = 1e-8;
  const auto centred = [](const at::Tensor& x) {
    const at::Tensor flat = x.flatten(1).to(at::kDouble);
    return flat - flat.mean(1, /*keepdim=*/true);
  };
  const at::Tensor estimate = centred(fake);
  const at::Tensor reference = centred(real);
  const at::Tensor energy = reference.square().sum(1);
  const at::Tensor gain = ((estimate * reference).sum(1) + kEpsilon) / (energy + kEpsilon);
  const at::Tensor error = (estimate - (gain.unsqueeze(1) * reference)).square().sum(1).clamp_min(1e-30);
  const at::Tensor decibels = 10 * at::log10((gain.square() * energy / error) + kEpsilon);
  return ratio((decibels * (energy > 0)).sum(), (energy > 0).sum());
}

}  // namespace

MelLoss::MelLoss(int sample_rate_hz, const CodecLossConfig& config) {
  for (std::size_t i = 0; i < config.mel_windows.size(); ++i) {
    scales_.emplace_back(sample_rate_hz, config.mel_windows[i], config.mel_bands[i]);
  }
}

at::Tensor MelLoss::operator()(const at::Tensor& fake, const at::Tensor& real) const {
  const at::Tensor apart = distance(fake.flatten(0, 1), real.flatten(0, 1));
  return real.size(1) == 1 ? apart : (apart + distance(fake.mean(1), real.mean(1))) / 2;
}

at::Tensor MelLoss::distance(const at::Tensor& fake, const at::Tensor& real) const {
  at::Tensor sum = zero();
  for (const MelSpectrogram& mel : scales_) {
    sum = sum + log_distance(mel(fake), mel(real));
  }
  return sum;
}

QualityMeter::QualityMeter(int sample_rate_hz)
    : mels_{{sample_rate_hz, kLongWindow, 150}, {sample_rate_hz, kShortWindow, 80}},
      stfts_{Stft(kLongWindow), Stft(kShortWindow)} {}

NamedTensors QualityMeter::operator()(const at::Tensor& fake, const at::Tensor& real) const {
  // Half a window is mirrored at each end.
  const std::int64_t missing = std::max<std::int64_t>(0, (kLongWindow / 2) + 1 - real.size(2));
  const at::Tensor a = at::constant_pad_nd(fake.flatten(0, 1), {0, missing});
  const at::Tensor b = at::constant_pad_nd(real.flatten(0, 1), {0, missing});
  at::Tensor by_mel = zero();
  at::Tensor by_stft = zero();
  for (const MelSpectrogram& mel : mels_) by_mel = by_mel + spectral_distance(mel(a), mel(b));
  for (const Stft& stft : stfts_)
    by_stft = by_stft + spectral_distance(stft.magnitudes(a), stft.magnitudes(b));
  return {{"mel_distance", by_mel}, {"stft_distance", by_stft}, {"si_sdr", si_sdr(fake, real)}};
}

at::Tensor discriminator_loss(const std::vector<Verdict>& on_fake, const std::vector<Verdict>& on_real) {
  at::Tensor sum = zero();
  for (std::size_t judge = 0; judge < on_fake.size(); ++judge) {
    sum = sum + widened(on_fake[judge].logits).square().mean() +
          (1 - widened(on_real[judge].logits)).square().mean();
  }
  return sum;
}

at::Tensor adversarial_loss(const std::vector<Verdict>& on_fake) {
  at::Tensor sum = zero();
  for (const Verdict& verdict : on_fake) sum = sum + (1 - widened(verdict.logits)).square().mean();
  return sum;
}

at::Tensor feature_loss(const std::vector<Verdict>& on_fake, const std::vector<Verdict>& on_real) {
  at::Tensor sum = zero();
  for (std::size_t judge = 0; judge < on_fake.size(); ++judge) {
    for (std::size_t map = 0; map < on_fake[judge].features.size(); ++map) {
      sum = sum + at::l1_loss(widened(on_fake[judge].features[map]),
                              widened(on_real[judge].features[map].detach()));
    }
  }
  return sum;
}

}  // namespace shardwave
