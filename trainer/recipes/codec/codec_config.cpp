#include "shardwave/trainer/recipes/codec/codec_config.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <functional>
#include <numeric>

#include "shardwave/trainer/config/settings.h"

namespace shardwave {
namespace {

using Integers = std::vector<std::int64_t>;

constexpr Bounds<std::int64_t> kWidth{1, 16'384};
constexpr Bounds<std::int64_t> kWindow{8, 65'536};

Integers read_rates(Settings& settings, const std::string& key, const Integers& fallback) {
  constexpr std::size_t kMostRates = 8;
  const Integers rates = settings.numbers(key, fallback, {2, 128});
  const bool fits = !rates.empty() && rates.size() <= kMostRates;
  settings.check(fits, key, fmt::format("has {} strides", rates.size()),
                 fmt::format("give 1 to {}", kMostRates));
  return fits ? rates : fallback;
}

AutoencoderConfig read_model(Settings& settings) {
  AutoencoderConfig model;
  model.encoder_dim = settings.number("model.encoder_dim", model.encoder_dim, kWidth);
  model.encoder_rates = read_rates(settings, "model.encoder_rates", model.encoder_rates);
  model.latent_dim = settings.number("model.latent_dim", model.latent_dim, kWidth);
  model.vae_dim = settings.number("model.vae_dim", model.vae_dim, kWidth);
  model.decoder_dim = settings.number("model.decoder_dim", model.decoder_dim, kWidth);
  model.decoder_rates = read_rates(settings, "model.decoder_rates", model.decoder_rates);

  settings.check(hop_of(model.decoder_rates) == hop_of(model.encoder_rates), "model.decoder_rates",
                 fmt::format("multiply to {}, but model.encoder_rates to {}", hop_of(model.decoder_rates),
                             hop_of(model.encoder_rates)),
                 "make the products equal, for instance by reversing the encoder's list");
  const auto divisor = static_cast<std::int64_t>(std::uint64_t{1} << model.decoder_rates.size());
  settings.check(
      model.decoder_dim % divisor == 0, "model.decoder_dim",
      fmt::format("is {}, which cannot be halved {} times", model.decoder_dim, model.decoder_rates.size()),
      fmt::format("use a multiple of {}", divisor));
  return model;
}

DiscriminatorConfig read_discriminator(Settings& settings) {
  DiscriminatorConfig config;
  config.periods = settings.numbers("discriminator.periods", config.periods, {1, 4096});
  config.period_widths = settings.numbers("discriminator.period_widths", config.period_widths, kWidth);
  config.fft_sizes = settings.numbers("discriminator.fft_sizes", config.fft_sizes, kWindow);
  config.band_edges = settings.numbers("discriminator.band_edges", config.band_edges, {0, 1});
  config.band_width = settings.number("discriminator.band_width", config.band_width, kWidth);

  settings.check(!config.period_widths.empty(), "discriminator.period_widths", "is empty",
                 "give a width for each layer");
  for (const std::int64_t size : config.fft_sizes) {
    settings.check(size % 8 == 0, "discriminator.fft_sizes", fmt::format("holds {}", size),
                   "use multiples of 8");
    const Integers bins = config.edge_bins(size);
    settings.check(bins.size() >= 2 && std::ranges::adjacent_find(bins, std::greater_equal()) == bins.end(),
                   "discriminator.band_edges",
                   fmt::format("leaves a band of the {}-point FFT without bins", size),
                   "give two or more rising edges, further apart");
  }
  return config;
}

CodecLossConfig read_loss(Settings& settings) {
  CodecLossConfig loss;
  loss.mel = settings.number("loss.mel", loss.mel);
  loss.kl = settings.number("loss.kl", loss.kl);
  loss.feature = settings.number("loss.feature", loss.feature);
  loss.adversarial = settings.number("loss.adversarial", loss.adversarial);
  loss.waveform = settings.number("loss.waveform", loss.waveform);
  loss.discriminator = settings.number("loss.discriminator", loss.discriminator);
  loss.mel_windows = settings.numbers("loss.mel_windows", loss.mel_windows, kWindow);
  loss.mel_bands = settings.numbers("loss.mel_bands", loss.mel_bands, {1, 4096});

  settings.check(!loss.mel_windows.empty(), "loss.mel_windows", "is empty", "give at least one window");
  settings.check(loss.mel_bands.size() == loss.mel_windows.size(), "loss.mel_bands",
                 fmt::format("has {} items, but loss.mel_windows has {}", loss.mel_bands.size(),
                             loss.mel_windows.size()),
                 "give a number of bands for each window");
  return loss;
}

}  // namespace

std::int64_t hop_of(const Integers& rates) {
  return std::accumulate(rates.begin(), rates.end(), std::int64_t{1}, std::multiplies());
}

Integers DiscriminatorConfig::edge_bins(std::int64_t fft_size) const {
  const std::int64_t bins = (fft_size / 2) + 1;
  Integers edges;
  edges.reserve(band_edges.size());
  for (const double edge : band_edges)
    edges.push_back(static_cast<std::int64_t>(edge * static_cast<double>(bins)));
  return edges;
}

void CodecConfig::check(const CropFormat& crops) const {
  // A signal cannot be padded with more of its own reflection than it has samples.
  const auto need_more_than = [&](std::int64_t padding, std::string_view key, std::int64_t value) {
    if (crops.frames > padding) return;
    throw UsageError(
        {},
        fmt::format("data.seconds gives crops of {} samples, too short for the {} in {}", crops.frames, value,
                    key),
        fmt::format("set data.seconds to at least {}, or use smaller sizes there",
                    std::ceil(1000.0 * static_cast<double>(padding + 1) / crops.sample_rate_hz) / 1000));
  };
  for (const std::int64_t size : discriminator.fft_sizes)
    need_more_than((5 * size / 8) - 1, "discriminator.fft_sizes", size);
  for (const std::int64_t window : loss.mel_windows) need_more_than(window / 2, "loss.mel_windows", window);
  for (const std::int64_t period : discriminator.periods)
    need_more_than(period, "discriminator.periods", period);
}

namespace {

std::shared_ptr<const RecipeConfig> read_codec_config(Settings& settings) {
  settings.prefer({{"data.seconds", "1"}, {"run.best_metric", "val/mel_loss"}});
  auto config = std::make_shared<CodecConfig>();
  config->model = read_model(settings);
  config->discriminator = read_discriminator(settings);
  config->loss = read_loss(settings);
  config->model_optimizer =
      read_optimizer(settings, {.lr = 1.5e-4, .grad_clip = 10, .beta1 = 0.8, .beta2 = 0.99});
  config->discriminator_optimizer = config->model_optimizer;
  config->discriminator_optimizer.lr = settings.number("optimizer.discriminator_lr", 3e-4);
  config->discriminator_optimizer.grad_clip = settings.number("optimizer.discriminator_grad_clip", 1000.0);
  return config;
}

}  // namespace

RecipeKind codec_recipe() { return {.name = "codec", .read = read_codec_config}; }

}  // namespace shardwave
