#pragma once

#include <cstdint>
#include <vector>

#include "shardwave/trainer/optim/optimizer_config.h"
#include "shardwave/trainer/recipes/recipe_config.h"

namespace shardwave {

struct AutoencoderConfig {
  std::int64_t encoder_dim = 128;
  std::vector<std::int64_t> encoder_rates{2, 3, 5, 8, 8};
  std::int64_t latent_dim = 128;
  std::int64_t vae_dim = 128;
  std::int64_t decoder_dim = 2048;
  std::vector<std::int64_t> decoder_rates{8, 8, 5, 3, 2};
};

struct DiscriminatorConfig {
  std::vector<std::int64_t> periods{2, 3, 5, 7, 11};
  std::vector<std::int64_t> period_widths{32, 128, 512, 1024, 1024};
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

  std::vector<std::string> fixed_sections() const override { return {"model", "discriminator"}; }
  void check(const CropFormat& crops) const override;
  std::unique_ptr<Recipe> build(const CropFormat& crops) const override;
};

/// Samples per latent frame.
std::int64_t hop_of(const std::vector<std::int64_t>& rates);

}  // namespace shardwave
