#include "shardwave/trainer/coding/trained_codec.h"

#include <fmt/format.h>

#include <utility>

#include "shardwave/dataio/core/checksum.h"
#include "shardwave/dataio/core/limits.h"
#include "shardwave/trainer/coding/chunks.h"
#include "shardwave/trainer/coding/decode.h"
#include "shardwave/trainer/config/settings.h"
#include "shardwave/trainer/device/device.h"
#include "shardwave/trainer/infer/trained_model.h"
#include "shardwave/trainer/nn/arrays.h"
#include "shardwave/trainer/nn/precision.h"
#include "shardwave/trainer/recipes/codec/autoencoder.h"
#include "shardwave/trainer/step/weights.h"

namespace shardwave {
namespace {

/// The constructor's arguments, which descript-audio-codec saves beside the weights, as our keys.
std::vector<ConfigEntry> published_keys(const WeightsFile& file) {
  const auto find = [&](const std::string& name) {
    const auto found = file.metadata.find("metadata.kwargs." + name);
    return found == file.metadata.end() ? nullptr : &found->second;
  };
  if (find("encoder_dim") == nullptr || find("sample_rate") == nullptr) {
    throw DataError(
        {.file = file.path}, "is not a model saved by descript-audio-codec",
        "name a file from DAC.save(path, package=False), or a run, checkpoint or export of a codec");
  }
  Json keys{{"recipe", "codec"}, {"model.bottleneck", "rvq"}};
  const auto add = [&](const std::string& key, const std::string* value) {
    if (value != nullptr) keys[key] = *value;
  };
  add("data.sample_rate", find("sample_rate"));
  add("model.codebooks", find("n_codebooks"));
  for (const std::string name : {"encoder_dim", "latent_dim", "decoder_dim", "codebook_size", "codebook_dim"})
    add("model." + name, find(name) != nullptr ? find(name) : find(name + ".0"));
  for (const std::string name : {"encoder_rates", "decoder_rates"}) {
    Json& list = keys["model." + name] = Json::array();
    while (const std::string* item = find(fmt::format("{}.{}", name, list.size()))) list.push_back(*item);
  }
  return config_entries_of(keys, file.path, {});
}

/// While it lives, nothing is rounded to 16 bits or recorded for gradients.
struct Inference {
  at::NoGradGuard no_grad;
  Autocast exact{at::kFloat};
};

/// An older checkpoint of a codec has other latents, so there is no falling back to it.
TrainedModel newest_model(const std::filesystem::path& path) {
  const auto refuse = [](std::string_view warning) {
    throw DataError({}, std::string(warning.substr(0, warning.rfind(';'))),
                    "restore a copy, or name the checkpoint to use");
  };
  return TrainedModel(path, {.observer = {.warn = refuse}});
}

}  // namespace

struct TrainedCodec::State {
  State(std::string file, AutoencoderConfig config, CropFormat format)
      : source(std::move(file)),
        model(std::move(config)),
        crops(std::move(format)),
        autoencoder(Scope(parameters), model, crops) {}

  static std::shared_ptr<const State> of_model(const TrainedModel& trained) {
    const auto* config = dynamic_cast<const CodecConfig*>(trained.config().recipe.get());
    if (config == nullptr) {
      throw UsageError({.file = trained.source()}, "is not a codec",
                       "name a run, checkpoint or export of the recipe `codec`");
    }
    const auto state = std::make_shared<State>(trained.source(), config->model, trained.crops());
    const TrainConfig& run = trained.config();
    state->gpu_precision =
        run.precision != Precision::kFloat32 ? run.precision : run.gpu_precision.value_or(run.precision);
    const at::NoGradGuard no_grad;
    // The same declarations, so the same order.
    const std::vector<Parameters::Entry>& weights = trained.recipe().phases().back().parameters->all();
    for (std::size_t i = 0; i < weights.size(); ++i)
      state->parameters.all().at(i).tensor.set_data(weights[i].tensor);
    return state;
  }

  static std::shared_ptr<const State> of_published(const std::filesystem::path& path) {
    const WeightsFile file = read_weights(path);
    Settings settings(path, published_keys(file));
    const std::shared_ptr<const RecipeConfig> config = read_recipe(settings);
    const auto rate_hz = settings.number<std::int64_t>("data.sample_rate", 1, {1, kMaxSampleRateHz});
    settings.finish();
    AutoencoderConfig model = dynamic_cast<const CodecConfig&>(*config).model;
    if (!settings.is_given("model.latent_dim"))
      model.latent_dim = model.encoder_dim << model.encoder_rates.size();
    const auto state = std::make_shared<State>(
        path, model, CropFormat{.sample_rate_hz = static_cast<int>(rate_hz), .channels = 1});
    require_all(load_weights(file, state->parameters), path,
                "save the model again with descript-audio-codec");
    return state;
  }

  Chunking chunking(double seconds, std::int64_t reach, std::int64_t scale) const {
    const double frames = seconds * crops.sample_rate_hz / static_cast<double>(model.hop());
    return {.frames = std::llround(std::clamp(frames, 1.0, 1e12)), .reach = reach, .scale = scale};
  }

  /// Not before the first use, since a codec is often opened only to check its shapes.
  void take_device() const {
    if (std::exchange(is_on_device, true)) return;
    for (const Parameters::Entry& entry : parameters.all()) move_to_device(entry.tensor);
  }

  /// `work` gets stretches of the audio that start where a frame does.
  template <class Work>
  at::Tensor over_audio(double chunk_seconds, std::int64_t samples, const ReadAudio& read,
                        const Work& work) const {
    TORCH_CHECK(samples > 0, "there is no audio to encode");
    take_device();
    const Inference inference;
    const std::int64_t hop = model.hop();
    return in_chunks((samples + hop - 1) / hop, chunking(chunk_seconds, encoder_reach(model), 1),
                     [&](std::int64_t first, std::int64_t count) {
                       const at::Tensor audio =
                           read(first * hop, std::min(count * hop, samples - (first * hop)));
                       return work(to_device(audio).to(at::kFloat));
                     });
  }

  /// `to_latents` gets stretches of `values`.
  template <class ToLatents>
  at::Tensor decode(double chunk_seconds, const at::Tensor& values, const ToLatents& to_latents) const {
    take_device();
    const Inference inference;
    if (values.size(2) == 0) return at::zeros({values.size(0), crops.channels, 0}, at::kFloat);
    return in_chunks(values.size(2), chunking(chunk_seconds, decoder_reach(model), model.hop()),
                     [&](std::int64_t first, std::int64_t count) {
                       return autoencoder.decode(to_latents(to_device(values.narrow(2, first, count)))).cpu();
                     });
  }

  void require_codes() const {
    if (model.bottleneck != Bottleneck::kRvq)
      throw UsageError({.file = source}, "has no codebooks", "name a codec with model.bottleneck=rvq");
  }

  std::string source;
  AutoencoderConfig model;
  CropFormat crops;
  Parameters parameters;
  Autoencoder autoencoder;
  Precision gpu_precision = Precision::kFloat32;
  mutable bool is_on_device = false;
};

TrainedCodec::TrainedCodec(const std::filesystem::path& path)
    : state_(is_published_codec(path) ? State::of_published(path) : State::of_model(newest_model(path))) {}

TrainedCodec::TrainedCodec(const TrainedModel& model) : state_(State::of_model(model)) {}

TrainedCodec TrainedCodec::with_chunks_of(double seconds) const {
  if (!(seconds > 0))
    throw UsageError({}, fmt::format("a chunk cannot last {} s", seconds), "choose a length above 0");
  TrainedCodec same = *this;
  same.chunk_seconds_ = seconds;
  return same;
}

TrainedCodec TrainedCodec::encoding_in(Precision precision) const {
  TrainedCodec same = *this;
  same.precision_ = precision;
  return same;
}

Precision TrainedCodec::gpu_precision() const { return state_->gpu_precision; }

void TrainedCodec::leave_device() const {
  if (!std::exchange(state_->is_on_device, false)) return;
  for (const Parameters::Entry& entry : state_->parameters.all())
    entry.tensor.set_data(entry.tensor.detach().cpu());
}

int TrainedCodec::sample_rate_hz() const { return state_->crops.sample_rate_hz; }
int TrainedCodec::channels() const { return state_->crops.channels; }
std::int64_t TrainedCodec::hop() const { return state_->model.hop(); }
std::int64_t TrainedCodec::latent_dim() const { return state_->model.latent_width(state_->crops); }

std::int64_t TrainedCodec::codebooks() const {
  return state_->model.bottleneck == Bottleneck::kRvq ? state_->model.codebooks : 0;
}

std::int64_t TrainedCodec::codebook_size() const { return codebooks() > 0 ? state_->model.codebook_size : 0; }

std::uint64_t TrainedCodec::fingerprint() const {
  const AutoencoderConfig& model = state_->model;
  std::uint64_t sum =
      checksum(fmt::format("{} {} {} {}", sample_rate_hz(), fmt::join(model.encoder_rates, ","),
                           model.transformer_heads, model.transformer_window));
  for (const Parameters::Entry& entry : state_->parameters.all())
    sum = checksum(array_of(entry.tensor.cpu()).bytes(), sum);
  return sum;
}

void TrainedCodec::require_encoder() const {
  if (!state_->model.feature_column) return;
  throw UsageError(
      {.file = state_->source},
      fmt::format("is a decoder for the column '{}', and has no encoder", *state_->model.feature_column),
      "give it such a column, or name a whole codec");
}

TrainedCodec::Posterior TrainedCodec::encode(const at::Tensor& audio) const {
  return encode(audio.size(2),
                [&](std::int64_t first, std::int64_t count) { return audio.narrow(2, first, count); });
}

at::Tensor TrainedCodec::encode_codes(const at::Tensor& audio) const {
  return encode_codes(audio.size(2),
                      [&](std::int64_t first, std::int64_t count) { return audio.narrow(2, first, count); });
}

TrainedCodec::Posterior TrainedCodec::encode(std::int64_t samples, const ReadAudio& read) const {
  require_encoder();
  const at::Tensor result =
      state_->over_audio(chunk_seconds_, samples, read, [this](const at::Tensor& audio) {
        const Autocast autocast(scalar_type_of(precision_));
        if (codebooks() > 0) return state_->autoencoder.quantized(audio).latents;
        const Gaussian gaussian = state_->autoencoder.posterior(audio);
        return at::stack({gaussian.mean, gaussian.deviation});
      });
  return codebooks() > 0 ? Posterior{.mean = result} : Posterior{.mean = result[0], .deviation = result[1]};
}

at::Tensor TrainedCodec::encode_codes(std::int64_t samples, const ReadAudio& read) const {
  state_->require_codes();
  return state_->over_audio(chunk_seconds_, samples, read, [this](const at::Tensor& audio) {
    const Autocast autocast(scalar_type_of(precision_));
    return state_->autoencoder.quantized(audio).codes;
  });
}

at::Tensor TrainedCodec::decode(const at::Tensor& latents) const {
  if (latents.size(1) != latent_dim()) {
    throw UsageError({.file = state_->source},
                     fmt::format("decodes latents of {} channels, not {}", latent_dim(), latents.size(1)),
                     "name the codec that made them");
  }
  return state_->decode(chunk_seconds_, latents, [](const at::Tensor& part) { return part.to(at::kFloat); });
}

at::Tensor TrainedCodec::decode_codes(const at::Tensor& codes) const {
  state_->require_codes();
  if (codes.size(1) < 1 || codes.size(1) > codebooks()) {
    throw UsageError({.file = state_->source},
                     fmt::format("has {} codebooks, but the codes are of {}", codebooks(), codes.size(1)),
                     "name the codec that made them");
  }
  if (const at::Tensor unknown = codes.masked_select((codes < 0) | (codes >= codebook_size()));
      unknown.numel() > 0) {
    throw UsageError({.file = state_->source},
                     fmt::format("has {} codes in a codebook, and none is {}", codebook_size(),
                                 unknown[0].item<std::int64_t>()),
                     "name the codec that made them");
  }
  return state_->decode(chunk_seconds_, codes,
                        [this](const at::Tensor& part) { return state_->autoencoder.latents_of(part); });
}

}  // namespace shardwave
