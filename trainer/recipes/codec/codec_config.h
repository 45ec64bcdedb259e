#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "shardwave/trainer/optim/optimizer_config.h"
#include "shardwave/trainer/recipes/recipe_config.h"

namespace shardwave {

enum class Bottleneck : std::uint8_t { kVae, kRvq };

struct AutoencoderConfig {
  std::int64_t encoder_dim = 128;
  std::vector<std::int64_t> encoder_rates{2, 3, 5, 8, 8};
  std::int64_t latent_dim = 128;
  std::int64_t vae_dim = 128;
  std::int64_t decoder_dim = 2048;
  std::vector<std::int64_t> decoder_rates{8, 8, 5, 3, 2};

  Bottleneck bottleneck = Bottleneck::kVae;
  std::int64_t codebooks = 9;
  std::int64_t codebook_size = 1024;
  std::int64_t codebook_dim = 8;
  double quantizer_dropout = 0.5;

  /// On each side of the bottleneck.
  std::int64_t transformer_layers = 0;
  std::int64_t transformer_heads = 8;
  /// In frames to each side.
  std::int64_t transformer_window = 16;

  bool frozen_encoder = false;
  /// Stored features that the decoder gets in place of an encoder's latents.
  std::optional<std::string> feature_column;

  /// Samples per latent frame.
  std::int64_t hop() const;
  /// The channels of what the decoder gets.
  std::int64_t latent_width(const CropFormat& crops) const;
};

struct DiscriminatorConfig {
  /// The inputs of each group in the strided layers of a scale discriminator.
  static constexpr std::int64_t kGroupWidth = 4;

  std::vector<std::int64_t> periods{2, 3, 5, 7, 11};
  std::vector<std::int64_t> period_widths{32, 128, 512, 1024, 1024};
  /// By which the scale discriminators divide the sample rate.
  std::vector<std::int64_t> rates;
  std::vector<std::int64_t> scale_widths{16, 64, 256, 1024, 1024, 1024};
  std::vector<std::int64_t> fft_sizes{2048, 1024, 512};
  /// As fractions of the spectrum.
  std::vector<double> band_edges{0, 0.1, 0.25, 0.5, 0.75, 1};
  std::int64_t band_width = 32;

  /// `band_edges` as bins of one FFT.
  std::vector<std::int64_t> edge_bins(std::int64_t fft_size) const;
};

struct CodecLossConfig {
  double mel = 15;
  double kl = 1e-4;
  double commitment = 0.25;
  double codebook = 1;
  double feature = 2;
  double adversarial = 1;
  double waveform = 0;
  double discriminator = 1;
  std::vector<std::int64_t> mel_windows{32, 64, 128, 256, 512, 1024, 2048};
  std::vector<std::int64_t> mel_bands{5, 10, 20, 40, 80, 160, 320};
};

struct CodecConfig final : RecipeConfig {
  AutoencoderConfig model;
  DiscriminatorConfig discriminator;
  CodecLossConfig loss;
  OptimizerConfig model_optimizer;
  OptimizerConfig discriminator_optimizer;
  /// Both phases then see the same draws of the bottleneck.
  bool shares_noise = false;

  std::vector<std::string> fixed_sections() const override {
    return {"model", "discriminator", "data.feature_column"};
  }
  void request(LoaderOptions& options) const override;
  void check(const CropFormat& crops) const override;
  std::unique_ptr<Recipe> build(const CropFormat& crops) const override;
  SampleInput sample_input() const override {
    return model.feature_column ? SampleInput::kRows : SampleInput::kClips;
  }
};

RecipeKind codec_recipe();

}  // namespace shardwave
