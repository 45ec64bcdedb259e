#include "shardwave/trainer/recipes/codec/losses.h"

namespace shardwave {
namespace {

constexpr double kMelFloor = 1e-5;

at::Tensor zero() { return at::zeros({}, at::kFloat); }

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
    sum = sum + at::l1_loss(mel(fake).clamp_min(kMelFloor).log10(), mel(real).clamp_min(kMelFloor).log10());
  }
  return sum;
}

at::Tensor discriminator_loss(const std::vector<Verdict>& verdicts) {
  at::Tensor sum = zero();
  for (const Verdict& verdict : verdicts) {
    const std::vector<at::Tensor> halves = verdict.logits.chunk(2);
    sum = sum + halves[0].square().mean() + (1 - halves[1]).square().mean();
  }
  return sum;
}

at::Tensor adversarial_loss(const std::vector<Verdict>& on_fake) {
  at::Tensor sum = zero();
  for (const Verdict& verdict : on_fake) sum = sum + (1 - verdict.logits).square().mean();
  return sum;
}

at::Tensor feature_loss(const std::vector<Verdict>& on_fake, const std::vector<Verdict>& on_real) {
  at::Tensor sum = zero();
  for (std::size_t judge = 0; judge < on_fake.size(); ++judge) {
    for (std::size_t map = 0; map < on_fake[judge].features.size(); ++map) {
      sum = sum + at::l1_loss(on_fake[judge].features[map], on_real[judge].features[map].detach());
    }
  }
  return sum;
}

}  // namespace shardwave
