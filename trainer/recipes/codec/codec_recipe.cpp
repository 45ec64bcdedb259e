#include <utility>

#include "shardwave/trainer/nn/arrays.h"
#include "shardwave/trainer/recipes/codec/autoencoder.h"
#include "shardwave/trainer/recipes/codec/losses.h"
#include "shardwave/trainer/recipes/recipe.h"

namespace shardwave {
namespace {

/// A batch through the autoencoder: these two sounds, and the bottleneck's losses by their names in the log.
using Pass = NamedTensors;
constexpr const char* kReal = "real";
constexpr const char* kFake = "fake";

class CodecRecipe final : public Recipe {
 public:
  CodecRecipe(CodecConfig config, const CropFormat& crops)
      : config_(std::move(config)),
        autoencoder_(Scope(autoencoder_parameters_), config_.model, crops),
        discriminators_(Scope(discriminator_parameters_), config_.discriminator, crops.sample_rate_hz),
        mel_loss_(crops.sample_rate_hz, config_.loss),
        quality_(crops.sample_rate_hz),
        sample_rate_hz_(crops.sample_rate_hz) {}

  std::vector<Phase> phases() const override {
    std::vector<Phase> phases;
    if (!discriminators_.empty()) {
      phases.push_back({.name = "discriminator",
                        .parameters = &discriminator_parameters_,
                        .optimizer = config_.discriminator_optimizer,
                        .loss_of_pass = std::bind_front(&CodecRecipe::discriminator_phase, this)});
    }
    phases.push_back({.name = "model",
                      .parameters = &autoencoder_parameters_,
                      .optimizer = config_.model_optimizer,
                      .loss_of_pass = std::bind_front(&CodecRecipe::model_phase, this)});
    if (!config_.shares_noise && is_noisy()) {
      for (Phase& phase : phases) {
        phase.loss = [this, loss_of = std::exchange(phase.loss_of_pass, nullptr)](const Batch& batch,
                                                                                  const Noise& noise) {
          return loss_of(shared_pass(batch, noise));
        };
      }
    }
    return phases;
  }

  NamedTensors shared_pass(const Batch& batch, const Noise& noise) const override {
    return run(batch, noise, config_.model.quantizer_dropout);
  }

  void adapt(const std::string& /*phase*/, NamedTensors& weights) const override {
    if (!config_.model.feature_column) return;
    std::erase_if(weights, [](const auto& weight) {
      return weight.first.starts_with("encoder") || weight.first.starts_with("quantizer.in_proj.");
    });
  }

  double frames_per_token() const override { return static_cast<double>(config_.model.hop()); }

  NamedTensors evaluate(const Batch& batch, const Noise& noise) const override {
    const Pass pass = run(batch, noise, /*quantizer_dropout=*/0);
    const Verdicts verdicts = judge(pass);
    NamedTensors terms = model_loss(pass, verdicts).terms;
    if (!discriminators_.empty())
      terms["discriminator_loss"] = discriminator_loss(verdicts.fake, verdicts.real);
    terms.merge(quality_(pass.at(kFake), pass.at(kReal)));
    return terms;
  }

  NamedTensors sample(const at::Tensor& clip, const Noise& noise) const override {
    const at::Tensor fake = autoencoder_.decode(autoencoder_.encode(clip.unsqueeze(0), noise).latents);
    return {{"original", clip}, {"reconstruction", fake[0].narrow(1, 0, clip.size(1))}};
  }

  std::vector<Artifact> generate(const Conditions& conditions, const Noise& noise) const override {
    const Pass pass = run(*conditions.rows, noise, /*quantizer_dropout=*/0);
    std::vector<Artifact> sounds;
    for (std::int64_t item = 0; item < conditions.count; ++item) {
      for (const auto& [name, audio] :
           {std::pair("original", pass.at(kReal)), {"reconstruction", pass.at(kFake)}})
        sounds.push_back(
            {.item = item, .name = name, .values = audio[item], .sample_rate_hz = sample_rate_hz_});
    }
    return sounds;
  }

 private:
  struct Verdicts {
    std::vector<Verdict> fake;
    std::vector<Verdict> real;
  };

  bool is_noisy() const {
    const AutoencoderConfig& model = config_.model;
    return !model.feature_column && (model.bottleneck != Bottleneck::kRvq || model.quantizer_dropout > 0);
  }

  Pass run(const Batch& batch, const Noise& noise, double quantizer_dropout) const {
    const at::Tensor real = input(batch, "audio");
    const std::optional<std::string>& features = config_.model.feature_column;
    Encoded encoded = features ? Encoded{.latents = input(batch, *features)}
                               : autoencoder_.encode(real, noise, quantizer_dropout);
    Pass pass = std::move(encoded.losses);
    pass[kReal] = real;
    pass[kFake] = autoencoder_.decode(encoded.latents).narrow(2, 0, real.size(2));
    return pass;
  }

  Verdicts judge(const Pass& pass) const {
    return {discriminators_(pass.at(kFake)), discriminators_(pass.at(kReal))};
  }

  Loss discriminator_phase(const Pass& pass) const {
    // In one call, so that their weights are normalised once.
    Verdicts verdicts;
    for (const Verdict& both : discriminators_(at::cat({pass.at(kFake), pass.at(kReal)}))) {
      const std::vector<at::Tensor> halves = both.logits.chunk(2);
      verdicts.fake.push_back({.logits = halves[0]});
      verdicts.real.push_back({.logits = halves[1]});
    }
    const at::Tensor loss = discriminator_loss(verdicts.fake, verdicts.real);
    return {.total = config_.loss.discriminator * loss, .terms = {{"discriminator_loss", loss}}};
  }

  Loss model_phase(const Pass& pass) const { return model_loss(pass, judge(pass)); }

  Loss model_loss(const Pass& pass, const Verdicts& verdicts) const {
    const CodecLossConfig& weights = config_.loss;
    const at::Tensor& real = pass.at(kReal);
    const at::Tensor& fake = pass.at(kFake);
    Loss loss{.total = at::zeros({}, real.options())};
    const auto add = [&loss](const char* name, double weight, const at::Tensor& term) {
      loss.total = loss.total + weight * term;
      loss.terms[name] = term;
    };
    add("mel_loss", weights.mel, mel_loss_(fake, real));
    add("waveform_loss", weights.waveform, at::l1_loss(fake, real));
    for (const auto& [name, weight] : {std::pair("kl_loss", weights.kl),
                                       {"commitment_loss", weights.commitment},
                                       {"codebook_loss", weights.codebook}}) {
      if (pass.contains(name)) add(name, weight, pass.at(name));
    }
    if (!discriminators_.empty()) {
      add("feature_loss", weights.feature, feature_loss(verdicts.fake, verdicts.real));
      add("adversarial_loss", weights.adversarial, adversarial_loss(verdicts.fake));
    }
    return loss;
  }

  CodecConfig config_;
  Parameters autoencoder_parameters_;
  Parameters discriminator_parameters_;
  Autoencoder autoencoder_;
  Discriminators discriminators_;
  MelLoss mel_loss_;
  QualityMeter quality_;
  int sample_rate_hz_;
};

}  // namespace

std::unique_ptr<Recipe> CodecConfig::build(const CropFormat& crops) const {
  return std::make_unique<CodecRecipe>(*this, crops);
}

}  // namespace shardwave
