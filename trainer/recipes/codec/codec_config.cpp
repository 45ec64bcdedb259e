#include "shardwave/trainer/recipes/codec/codec_config.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <functional>
#include <numeric>

#include "shardwave/loaders/options/loader_options.h"
#include "shardwave/trainer/config/settings.h"
#include "shardwave/trainer/recipes/shared/column_checks.h"

namespace shardwave {
namespace {

using Integers = std::vector<std::int64_t>;

constexpr Bounds<std::int64_t> kWidth{1, 16'384};
constexpr Bounds<std::int64_t> kWindow{8, 65'536};

std::int64_t hop_of(const Integers& rates) {
  return std::accumulate(rates.begin(), rates.end(), std::int64_t{1}, std::multiplies());
}

Integers read_rates(Settings& settings, const std::string& key, const Integers& fallback) {
  constexpr std::size_t kMostRates = 8;
  const Integers rates = settings.numbers(key, fallback, {2, 128});
  const bool fits = !rates.empty() && rates.size() <= kMostRates;
  settings.check(fits, key, fmt::format("has {} strides", rates.size()),
                 fmt::format("give 1 to {}", kMostRates));
  return fits ? rates : fallback;
}

void read_bottleneck(Settings& settings, AutoencoderConfig& model) {
  model.bottleneck = settings.one_of<Bottleneck>("model.bottleneck", {"vae", "rvq"});
  model.codebooks = settings.number("model.codebooks", model.codebooks, {1, 256});
  // Codes are stored in 16 bits.
  model.codebook_size = settings.number("model.codebook_size", model.codebook_size, {2, 65'536});
  model.codebook_dim = settings.number("model.codebook_dim", model.codebook_dim, kWidth);
  model.quantizer_dropout = settings.number("model.quantizer_dropout", model.quantizer_dropout, {0, 1});
  model.frozen_encoder = settings.flag("model.frozen_encoder", false);
  model.feature_column = settings.optional_text("data.feature_column");

  settings.check(!model.feature_column || (model.bottleneck == Bottleneck::kVae && !model.frozen_encoder),
                 "data.feature_column", "takes the place of the encoder and the bottleneck",
                 "leave out model.bottleneck and model.frozen_encoder");
}

void read_transformer(Settings& settings, AutoencoderConfig& model) {
  model.transformer_layers = settings.number("model.n_transformer_layers", model.transformer_layers, {0, 64});
  model.transformer_heads = settings.number("model.transformer_heads", model.transformer_heads, {1, 256});
  model.transformer_window = settings.number("model.transformer_window", model.transformer_window, {1, 4096});
  settings.check(model.transformer_layers == 0 || model.latent_dim % (2 * model.transformer_heads) == 0,
                 "model.transformer_heads",
                 fmt::format("is {}, which does not divide model.latent_dim={} into heads of an even width",
                             model.transformer_heads, model.latent_dim),
                 "change one of them");
}

AutoencoderConfig read_model(Settings& settings) {
  AutoencoderConfig model;
  model.encoder_dim = settings.number("model.encoder_dim", model.encoder_dim, kWidth);
  model.encoder_rates = read_rates(settings, "model.encoder_rates", model.encoder_rates);
  model.latent_dim = settings.number("model.latent_dim", model.latent_dim, kWidth);
  model.vae_dim = settings.number("model.vae_dim", model.vae_dim, kWidth);
  model.decoder_dim = settings.number("model.decoder_dim", model.decoder_dim, kWidth);
  model.decoder_rates = read_rates(settings, "model.decoder_rates", model.decoder_rates);
  read_bottleneck(settings, model);
  read_transformer(settings, model);

  settings.check(model.feature_column || hop_of(model.decoder_rates) == hop_of(model.encoder_rates),
                 "model.decoder_rates",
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

void read_scales(Settings& settings, DiscriminatorConfig& config) {
  constexpr std::int64_t kGroupWidth = DiscriminatorConfig::kGroupWidth;
  config.rates = settings.numbers("discriminator.rates", config.rates, {1, 1024});
  config.scale_widths = settings.numbers("discriminator.scale_widths", config.scale_widths, kWidth);
  const Integers& widths = config.scale_widths;
  settings.check(widths.size() >= 2, "discriminator.scale_widths", "has fewer than two widths",
                 "give one for each layer");
  for (std::size_t i = 1; i + 1 < widths.size(); ++i) {
    settings.check(widths[i - 1] % kGroupWidth == 0 && widths[i] % (widths[i - 1] / kGroupWidth) == 0,
                   "discriminator.scale_widths",
                   fmt::format("goes from {} to {}, which cannot be done in groups of {} inputs",
                               widths[i - 1], widths[i], kGroupWidth),
                   fmt::format("use rising powers of two from {}", kGroupWidth));
  }
}

DiscriminatorConfig read_discriminator(Settings& settings) {
  DiscriminatorConfig config;
  config.periods = settings.numbers("discriminator.periods", config.periods, {1, 4096});
  config.period_widths = settings.numbers("discriminator.period_widths", config.period_widths, kWidth);
  read_scales(settings, config);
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
  loss.commitment = settings.number("loss.commitment", loss.commitment);
  loss.codebook = settings.number("loss.codebook", loss.codebook);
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

std::shared_ptr<const RecipeConfig> read_config(Settings& settings) {
  settings.prefer({{"data.seconds", "1"}, {"run.best_metric", "val/mel_loss"}});
  auto config = std::make_shared<CodecConfig>();
  config->model = read_model(settings);
  config->discriminator = read_discriminator(settings);
  config->loss = read_loss(settings);
  config->shares_noise = settings.flag("train.one_generator_pass", false);
  config->model_optimizer =
      read_optimizer(settings, {.lr = 1.5e-4, .grad_clip = 10, .beta1 = 0.8, .beta2 = 0.99});
  config->discriminator_optimizer = config->model_optimizer;
  config->discriminator_optimizer.lr = settings.number("optimizer.discriminator_lr", 3e-4);
  config->discriminator_optimizer.grad_clip = settings.number("optimizer.discriminator_grad_clip", 1000.0);
  return config;
}

/// A list for model.decoder_rates that multiplies to `hop`.
Integers strides_for(std::int64_t hop) {
  Integers strides;
  for (std::int64_t stride = 8; stride > 1; --stride) {
    for (; hop % stride == 0; hop /= stride) strides.push_back(stride);
  }
  if (hop > 1) strides.insert(strides.begin(), hop);
  return strides;
}

bool is_whole(double value) { return std::abs(value - std::round(value)) < 1e-6; }

void check_features(const AutoencoderConfig& model, const CropFormat& crops) {
  const auto refuse = [&](const std::string& finding, const std::string& remedy) {
    throw UsageError({}, fmt::format("data.feature_column '{}' {}", *model.feature_column, finding), remedy);
  };
  const auto found = crops.columns.find(*model.feature_column);
  if (found == crops.columns.end() || found->second.shape.size() != 2 || model.latent_width(crops) < 1)
    refuse("does not hold a vector for each frame", "name a column of latents or features");
  if (!found->second.rate_hz) refuse("has no rate", "give it one in a dataset.json");
  const double rate_hz = *found->second.rate_hz;
  const double hop = crops.sample_rate_hz / rate_hz;
  if (!is_whole(hop) || hop < 2) {
    refuse(fmt::format("has {:g} frames a second, each of {:g} samples at {} Hz", rate_hz, hop,
                       crops.sample_rate_hz),
           "choose a data.sample_rate that is a multiple of that rate");
  }
  if (std::llround(hop) != model.hop()) {
    refuse(fmt::format("has a frame for each {:g} samples, but model.decoder_rates multiply to {}", hop,
                       model.hop()),
           fmt::format("set them to [{}], for instance", fmt::join(strides_for(std::llround(hop)), ",")));
  }
  if (crops.frames % model.hop() != 0) {
    const double frames = static_cast<double>(crops.frames) / hop;
    refuse(fmt::format("has {:g} frames in a crop", frames),
           fmt::format("set data.seconds to whole frames, such as {:.9g}", std::ceil(frames) / rate_hz));
  }
}

void check_scale(std::int64_t divisor, const CropFormat& crops) {
  constexpr std::int64_t kMostFilterValues = 16'000'000;
  const std::int64_t lower_hz = crops.sample_rate_hz / divisor;
  const std::int64_t common = std::gcd(crops.sample_rate_hz, lower_hz);
  if (lower_hz > 0 && (crops.sample_rate_hz / common) * (lower_hz / common) <= kMostFilterValues) return;
  throw UsageError({},
                   fmt::format("discriminator.rates holds {}, and no short filter takes {} Hz to {} Hz",
                               divisor, crops.sample_rate_hz, lower_hz),
                   "use divisors of the sample rate");
}

}  // namespace

std::int64_t AutoencoderConfig::hop() const { return hop_of(decoder_rates); }

std::int64_t AutoencoderConfig::latent_width(const CropFormat& crops) const {
  if (!feature_column) return bottleneck == Bottleneck::kRvq ? latent_dim : vae_dim;
  return width_of(crops.columns.at(*feature_column));
}

Integers DiscriminatorConfig::edge_bins(std::int64_t fft_size) const {
  const std::int64_t bins = (fft_size / 2) + 1;
  Integers edges;
  edges.reserve(band_edges.size());
  for (const double edge : band_edges)
    edges.push_back(static_cast<std::int64_t>(edge * static_cast<double>(bins)));
  return edges;
}

void CodecConfig::request(LoaderOptions& options) const {
  if (!model.feature_column) return;
  if (options.gain_db || options.peak_db || options.loudness_lufs || options.polarity_probability > 0 ||
      options.channel_swap_probability > 0) {
    throw UsageError({}, "augmentations would change the audio, but not data.feature_column",
                     "leave them out, or apply them before the features are made");
  }
  options.columns = {"audio", *model.feature_column};
  options.layout = Layout::kTimeLast;
  options.dtypes[*model.feature_column] = DType::kFloat32;
}

void CodecConfig::check(const CropFormat& crops) const {
  if (crops.frames == 0) throw UsageError({}, "the codec trains on crops of one length", "set data.seconds");
  if (model.feature_column) check_features(model, crops);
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
  for (const std::int64_t divisor : discriminator.rates) {
    need_more_than(2 * divisor, "discriminator.rates", divisor);
    check_scale(divisor, crops);
  }
}

RecipeKind codec_recipe() { return {.name = "codec", .read = read_config}; }

}  // namespace shardwave
