#include "shardwave/sharder/python/pretrained.h"

#include <fmt/core.h>

#include <numeric>
#include <utility>

#include "shardwave/dataio/core/error.h"
#include "shardwave/dataio/core/text.h"
#include "shardwave/sharder/launchers/launch.h"
#include "shardwave/sharder/python/python_process.h"

namespace shardwave {
namespace {

std::shared_ptr<PythonProcess> python_of_models() {
  static std::mutex mutex;
  static std::weak_ptr<PythonProcess> latest;
  const std::scoped_lock lock(mutex);
  std::shared_ptr<PythonProcess> python = latest.lock();
  if (!python) python = std::make_shared<PythonProcess>();
  latest = python;
  return python;
}

}  // namespace

std::string python_device(const std::string& wanted) {
  const Launch launch = launch_from_environment();
  const int local_rank = launch.local_rank.value_or(launch.rank.value_or(0));
  return python_of_models()
      ->call({.function = "models.choose_device", .values = {{"wanted", wanted}, {"local_rank", local_rank}}})
      .values;
}

Rate rate_of_hop(std::int64_t sample_rate_hz, std::int64_t hop) {
  const std::int64_t common = std::gcd(sample_rate_hz, hop);
  return {.frames = sample_rate_hz / common, .seconds = hop / common};
}

struct PretrainedModel::State {
  std::shared_ptr<PythonProcess> python = python_of_models();
  std::string name;
  Json facts;
  Maker maker;

  PythonAnswer call(const std::string& function, Json values, std::vector<Array> arrays = {}) const {
    values["model"] = facts.at("number");
    return python->call({.function = "models." + function,
                         .values = std::move(values),
                         .arrays = std::move(arrays),
                         .subject = name});
  }
};

PretrainedModel::PretrainedModel(const ModelName& name, std::string_view role) {
  if (name.names_code() && !name.is_from_user) {
    throw UsageError({.file = name.text}, "is code, which a dataset or a checkpoint cannot start by itself",
                     fmt::format("if you trust it, add {}={} to the command", name.key, name.text));
  }
  const auto state = std::make_shared<State>();
  state->name = name.text;
  state->facts = state->python
                     ->call({.function = "models.load",
                             .values = {{"name", name.text}, {"role", role}, {"config", name.config}},
                             .subject = name.text})
                     .values;
  state->maker = {.checksum = std::stoull(state->facts.at("checksum").get<std::string>(), nullptr, 16),
                  .origin = state->facts.at("origin")};
  state_ = state;
}

const std::string& PretrainedModel::name() const { return state_->name; }
const Maker& PretrainedModel::maker() const { return state_->maker; }

std::int64_t PretrainedModel::fact(const char* name) const {
  const Json& value = state_->facts.at(name);
  return value.is_boolean() ? static_cast<std::int64_t>(value.get<bool>()) : value.get<std::int64_t>();
}

void PretrainedModel::leave_device() const { state_->call("move", {{"device", "cpu"}}); }

std::vector<Array> PretrainedModel::run(const char* function, const Running& how, Json values,
                                        std::vector<Array> arrays) const {
  values["device"] = how.device;
  values["threads"] = how.threads;
  values["precision"] = how.arithmetic.name();
  values["chunk_seconds"] = std::min(how.chunk_seconds, 1e9);
  return state_->call(function, std::move(values), std::move(arrays)).arrays;
}

CodecForm PretrainedCodec::form() const {
  return {.sample_rate_hz = static_cast<int>(fact("sample_rate")),
          .channels = static_cast<int>(fact("channels")),
          .hop = fact("hop"),
          .latent_dim = fact("latent_dim"),
          .codebooks = fact("codebooks"),
          .codebook_size = fact("codebook_size"),
          .has_encoder = fact("has_encoder") != 0};
}

std::vector<Array> PretrainedCodec::encode(std::vector<Array> rows, const Running& how) const {
  return run("encode_audio", how, {}, std::move(rows));
}

Array PretrainedCodec::decode(const Array& values, const Running& how) const {
  return run("decode", how, {}, {values}).at(0);
}

TextEncoder::Features TextEncoder::encode(const std::vector<std::string>& texts, const TextForm& form,
                                          const Running& how) const {
  const std::vector<Array> arrays = run("encode_texts", how,
                                        {{"texts", texts},
                                         {"tokens", form.tokens},
                                         {"layer", form.layer},
                                         {"needs_padding", form.needs_padding}},
                                        {});
  return {arrays.at(0), arrays.at(1), arrays.at(2)};
}

TextEncoders::TextEncoders(const std::vector<TextEncoder>& encoders) {
  for (const TextEncoder& encoder : encoders) {
    std::optional<TextEncoder>& place = encoder.pooled_width() > 0 ? of_pooled : of_tokens;
    if (place) {
      throw UsageError({.file = encoder.name()},
                       fmt::format("gives the same kind of features as {}", place->name()),
                       "name one that gives tokens, such as T5, and one that pools them, such as CLAP");
    }
    place = encoder;
  }
  if (!of_tokens && of_pooled && of_pooled->token_width() > 0) of_tokens = of_pooled;
}

FeatureModel::FeatureModel(const ModelName& name, std::optional<std::int64_t> layer)
    : PretrainedModel(name, kFeatureModelRole), layer_(layer) {
  const std::int64_t layers = fact("layers");
  if (!layer || (layers > 0 && *layer <= layers)) return;
  throw UsageError({.file = name.text}, fmt::format("has no layer {}", *layer),
                   layers > 0 ? fmt::format("choose a {} from 0 to {}", option("feature_layer"), layers)
                              : "choose the layer in its own code");
}

std::vector<Array> FeatureModel::encode(std::vector<Array> rows, const Running& how) const {
  return run("extract_features", how, {{"layer", layer_ ? Json(*layer_) : Json()}}, std::move(rows));
}

}  // namespace shardwave
