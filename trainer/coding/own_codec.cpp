#include <fmt/format.h>

#include <utility>

#include "shardwave/dataio/core/checksum.h"
#include "shardwave/dataio/core/limits.h"
#include "shardwave/trainer/coding/chunks.h"
#include "shardwave/trainer/coding/codec_network.h"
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

class OwnCodec final : public CodecNetwork {
 public:
  OwnCodec(std::string file, AutoencoderConfig config, CropFormat format, Precision gpu_precision)
      : source_(std::move(file)),
        model_(std::move(config)),
        crops_(std::move(format)),
        autoencoder_(Scope(parameters_), model_, crops_),
        gpu_precision_(gpu_precision) {}

  const Parameters& parameters() const { return parameters_; }
  std::string source() const override { return source_; }
  Precision gpu_precision() const override { return gpu_precision_; }

  CodecForm form() const override {
    const bool has_codes = model_.bottleneck == Bottleneck::kRvq;
    return {.sample_rate_hz = crops_.sample_rate_hz,
            .channels = crops_.channels,
            .hop = model_.hop(),
            .latent_dim = model_.latent_width(crops_),
            .codebooks = has_codes ? model_.codebooks : 0,
            .codebook_size = has_codes ? model_.codebook_size : 0,
            .has_encoder = !model_.feature_column};
  }

  Maker maker() const override {
    std::uint64_t sum =
        checksum(fmt::format("{} {} {} {}", crops_.sample_rate_hz, fmt::join(model_.encoder_rates, ","),
                             model_.transformer_heads, model_.transformer_window));
    for (const Parameters::Entry& entry : parameters_.all())
      sum = checksum(array_of(entry.tensor.cpu()).bytes(), sum);
    return {.checksum = sum};
  }

  std::string why_no_encoder() const override {
    return fmt::format("is a decoder for the column '{}', and has no encoder",
                       model_.feature_column.value_or(""));
  }

  void leave_device() const override {
    if (!std::exchange(is_on_device_, false)) return;
    for (const Parameters::Entry& entry : parameters_.all())
      entry.tensor.set_data(entry.tensor.detach().cpu());
  }

  TrainedCodec::Posterior latents_of(std::int64_t samples, const TrainedCodec::ReadAudio& read,
                                     const Running& how) const override {
    const bool has_codes = model_.bottleneck == Bottleneck::kRvq;
    const at::Tensor result = over_audio(how, samples, read, [&](const at::Tensor& audio) {
      if (has_codes) return autoencoder_.quantized(audio).latents;
      const Gaussian gaussian = autoencoder_.posterior(audio);
      return at::stack({gaussian.mean, gaussian.deviation});
    });
    if (has_codes) return {.mean = result};
    return {.mean = result[0], .deviation = result[1]};
  }

  at::Tensor codes_of(std::int64_t samples, const TrainedCodec::ReadAudio& read,
                      const Running& how) const override {
    return over_audio(how, samples, read,
                      [this](const at::Tensor& audio) { return autoencoder_.quantized(audio).codes; });
  }

  at::Tensor decode(const at::Tensor& values, const Running& how) const override {
    take_device();
    const Inference inference;
    return in_chunks(
        values.size(2), chunking(how.chunk_seconds, decoder_reach(model_), model_.hop()),
        [&](std::int64_t first, std::int64_t count) {
          const at::Tensor part = to_device(values.narrow(2, first, count));
          return autoencoder_.decode(part.is_floating_point() ? part : autoencoder_.latents_of(part)).cpu();
        });
  }

 private:
  Chunking chunking(double seconds, std::int64_t reach, std::int64_t scale) const {
    const double frames = seconds * crops_.sample_rate_hz / static_cast<double>(model_.hop());
    return {.frames = std::llround(std::clamp(frames, 1.0, 1e12)), .reach = reach, .scale = scale};
  }

  /// Not before the first use, since a codec is often opened only to check its shapes.
  void take_device() const {
    if (std::exchange(is_on_device_, true)) return;
    for (const Parameters::Entry& entry : parameters_.all()) move_to_device(entry.tensor);
  }

  /// `work` gets stretches of the audio that start where a frame does.
  at::Tensor over_audio(const Running& how, std::int64_t samples, const TrainedCodec::ReadAudio& read,
                        const std::function<at::Tensor(const at::Tensor&)>& work) const {
    TORCH_CHECK(samples > 0, "there is no audio to encode");
    take_device();
    const Inference inference;
    const std::int64_t hop = model_.hop();
    return in_chunks(
        (samples + hop - 1) / hop, chunking(how.chunk_seconds, encoder_reach(model_), 1),
        [&](std::int64_t first, std::int64_t count) {
          const at::Tensor audio =
              to_device(read(first * hop, std::min(count * hop, samples - (first * hop)))).to(at::kFloat);
          const Autocast autocast(scalar_type_of(how.arithmetic.precision));
          return work(audio);
        });
  }

  std::string source_;
  AutoencoderConfig model_;
  CropFormat crops_;
  Parameters parameters_;
  Autoencoder autoencoder_;
  Precision gpu_precision_;
  mutable bool is_on_device_ = false;
};

std::shared_ptr<const CodecNetwork> published_codec(const std::filesystem::path& path) {
  const WeightsFile file = read_weights(path);
  Settings settings(path, published_keys(file));
  const std::shared_ptr<const RecipeConfig> config = read_recipe(settings);
  const auto rate_hz = settings.number<std::int64_t>("data.sample_rate", 1, {1, kMaxSampleRateHz});
  settings.finish();
  AutoencoderConfig model = dynamic_cast<const CodecConfig&>(*config).model;
  if (!settings.is_given("model.latent_dim"))
    model.latent_dim = model.encoder_dim << model.encoder_rates.size();
  const auto codec = std::make_shared<OwnCodec>(
      path, model, CropFormat{.sample_rate_hz = static_cast<int>(rate_hz), .channels = 1},
      Precision::kFloat32);
  require_all(load_weights(file, codec->parameters()), path,
              "save the model again with descript-audio-codec");
  return codec;
}

}  // namespace

std::shared_ptr<const CodecNetwork> own_codec(const TrainedModel& model) {
  const TrainConfig& run = model.config();
  const auto* config = dynamic_cast<const CodecConfig*>(run.recipe.get());
  if (config == nullptr) {
    throw UsageError({.file = model.source()}, "is not a codec",
                     "name a run, checkpoint or export of the recipe `codec`");
  }
  const auto codec = std::make_shared<OwnCodec>(
      model.source(), config->model, model.crops(),
      run.precision != Precision::kFloat32 ? run.precision : run.gpu_precision.value_or(run.precision));
  const at::NoGradGuard no_grad;
  // The same declarations, so the same order.
  const std::vector<Parameters::Entry>& weights = model.recipe().phases().back().parameters->all();
  for (std::size_t i = 0; i < weights.size(); ++i)
    codec->parameters().all().at(i).tensor.set_data(weights[i].tensor);
  return codec;
}

std::shared_ptr<const CodecNetwork> own_codec(const std::filesystem::path& path) {
  return is_published_codec(path) ? published_codec(path) : own_codec(newest_model(path));
}

}  // namespace shardwave
