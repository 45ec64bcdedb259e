#include "shardwave/trainer/nn/arrays.h"
#include "shardwave/trainer/recipes/codec/autoencoder.h"
#include "shardwave/trainer/recipes/codec/losses.h"
#include "shardwave/trainer/recipes/recipe.h"

namespace shardwave {
namespace {

class CodecRecipe final : public Recipe {
 public:
  CodecRecipe(CodecConfig config, const CropFormat& crops)
      : config_(std::move(config)),
        autoencoder_(Scope(autoencoder_parameters_), config_.model, crops.channels),
        discriminators_(Scope(discriminator_parameters_), config_.discriminator),
        mel_loss_(crops.sample_rate_hz, config_.loss) {}

  std::vector<Phase> phases() const override {
    std::vector<Phase> phases;
    if (!discriminators_.empty()) {
      phases.push_back({.name = "discriminator",
                        .parameters = &discriminator_parameters_,
                        .optimizer = config_.discriminator_optimizer,
                        .loss = std::bind_front(&CodecRecipe::discriminator_phase, this)});
    }
    phases.push_back({.name = "model",
                      .parameters = &autoencoder_parameters_,
                      .optimizer = config_.model_optimizer,
                      .loss = std::bind_front(&CodecRecipe::model_phase, this)});
    return phases;
  }

  NamedTensors evaluate(const Batch& batch, const Noise& noise) const override {
    return model_phase(batch, noise).terms;
  }

  NamedTensors sample(const at::Tensor& clip, const Noise& noise) const override {
    return {{"original", clip}, {"reconstruction", autoencoder_(clip.unsqueeze(0), noise).audio.squeeze(0)}};
  }

 private:
  Loss discriminator_phase(const Batch& batch, const Noise& noise) const {
    const at::Tensor real = tensor_of(batch["audio"]);
    const at::Tensor loss =
        discriminator_loss(discriminators_(at::cat({autoencoder_(real, noise).audio, real})));
    return {.total = config_.loss.discriminator * loss, .terms = {{"discriminator_loss", loss}}};
  }

  Loss model_phase(const Batch& batch, const Noise& noise) const {
    const at::Tensor real = tensor_of(batch["audio"]);
    const Reconstruction fake = autoencoder_(real, noise);
    Loss loss{.total = at::zeros({}, at::kFloat)};
    const auto add = [&loss](const char* name, double weight, const at::Tensor& term) {
      loss.total = loss.total + weight * term;
      loss.terms[name] = term;
    };
    add("mel_loss", config_.loss.mel, mel_loss_(fake.audio, real));
    add("waveform_loss", config_.loss.waveform, at::l1_loss(fake.audio, real));
    add("kl_loss", config_.loss.kl, fake.kl);
    if (!discriminators_.empty()) {
      const std::vector<Verdict> on_fake = discriminators_(fake.audio);
      add("feature_loss", config_.loss.feature, feature_loss(on_fake, discriminators_(real)));
      add("adversarial_loss", config_.loss.adversarial, adversarial_loss(on_fake));
    }
    return loss;
  }

  CodecConfig config_;
  Parameters autoencoder_parameters_;
  Parameters discriminator_parameters_;
  Autoencoder autoencoder_;
  Discriminators discriminators_;
  MelLoss mel_loss_;
};

}  // namespace

std::unique_ptr<Recipe> CodecConfig::build(const CropFormat& crops) const {
  return std::make_unique<CodecRecipe>(*this, crops);
}

}  // namespace shardwave
