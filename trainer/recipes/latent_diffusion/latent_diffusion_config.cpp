#include "shardwave/trainer/recipes/latent_diffusion/latent_diffusion_config.h"

#include <fmt/core.h>

#include <algorithm>
#include <tuple>

#include "shardwave/dataio/core/text.h"
#include "shardwave/trainer/config/settings.h"

namespace shardwave::latent {
namespace {

using Integer = std::int64_t;
using ConditionerConfigs = std::vector<ConditionerConfig>;

constexpr Bounds<Integer> kWidth{1, 16'384};
constexpr Bounds<double> kShare{0, 1};
constexpr Bounds<double> kPositive{1e-6, 1e6};
constexpr Bounds<double> kAnyValue{-1e15, 1e15};
constexpr Integer kMostTableRows = 1 << 24;

void read_tokens(Settings& settings, ConditionerConfig& config) {
  const std::string key = config.key("vocabulary");
  config.vocabulary = {.column = settings.text(config.key("column"), config.id),
                       .size = settings.optional_number<Integer>(key, {1, kMostTableRows}).value_or(1),
                       .key = key};
  settings.require(key, "1024");
  config.codebooks = settings.number<Integer>(config.key("codebooks"), 1, {1, 256});
  config.rate_hz = settings.optional_number(config.key("frame_rate"), kPositive);
}

void read_scalar(Settings& settings, ConditionerConfig& config) {
  if (config.type == ConditionerConfig::Type::kInt) {
    constexpr Bounds<Integer> kRange{-kMostTableRows, kMostTableRows};
    config.least = static_cast<double>(settings.number<Integer>(config.key("min_val"), 0, kRange));
    config.most = static_cast<double>(settings.number<Integer>(config.key("max_val"), 512, kRange));
  } else {
    config.least = settings.number(config.key("min_val"), config.least, kAnyValue);
    config.most = settings.number(config.key("max_val"), config.most, kAnyValue);
  }
  settings.check(config.most > config.least, config.key("max_val"),
                 fmt::format("is {}, but min_val is {}", config.most, config.least), "make it the greater");
  const bool is_timing = config.is_crop_start() || config.is_row_length();
  config.field = settings.optional_text(config.key("field")).value_or(is_timing ? "" : config.id);
  config.sample_values = settings.numbers<double>("sample.conditions." + config.id, {}, kAnyValue);
  config.are_values_asked_for = settings.is_on_command_line("sample.conditions." + config.id);
}

ConditionerConfigs read_conditioners(Settings& settings) {
  const auto usual_width = settings.number<Integer>("model.cond_dim", 768, kWidth);
  ConditionerConfigs conditioners;
  for (const std::string& id : settings.sections_in("model.conditioners")) {
    ConditionerConfig& config = conditioners.emplace_back(ConditionerConfig{.id = id});
    config.type = settings.one_of<ConditionerConfig::Type>(config.key("type"),
                                                           {"number", "int", "tokens", "t5", "clap_text"});
    config.width = settings.number(config.key("output_dim"), usual_width, kWidth);
    if (const std::optional<std::string> field = settings.optional_text(config.key("default_field"))) {
      config.has_default_field = !settings.is_given(config.key("field")) && *field != id;
      settings.prefer({{config.key("field"), *field}});
    }
    if (config.is_tokens()) {
      read_tokens(settings, config);
    } else if (config.is_text()) {
      read_text_conditioner(settings, config);
    } else {
      read_scalar(settings, config);
    }
  }
  replace_text_encoders(settings, conditioners);
  return conditioners;
}

enum class Join : std::uint8_t { kInTime, kInWidth };

/// `width_key` repeats what follows from the conditioners, as stable-audio-tools has it.
Route read_route(Settings& settings, const ConditionerConfigs& conditioners, const std::string& key,
                 const std::string& width_key, Join join) {
  std::vector<std::string> ids;
  for (const ConditionerConfig& config : conditioners) ids.push_back(config.id);
  Route route;
  for (const std::string& id : settings.texts(key)) {
    const auto place = static_cast<std::size_t>(std::ranges::find(ids, id) - ids.begin());
    if (place == ids.size()) {
      settings.check(false, key, fmt::format("names '{}', which is not in model.conditioners", excerpt(id)),
                     ids.empty() ? "describe it there" : suggest(id, ids));
      continue;
    }
    const Integer width = conditioners[place].width;
    settings.check(join == Join::kInWidth || route.members.empty() || width == route.width, key,
                   fmt::format("joins conditioners of widths {} and {}", route.width, width),
                   "give them one output_dim");
    route.width = join == Join::kInWidth ? route.width + width : width;
    route.members.push_back(place);
  }
  const Integer stated = settings.optional_number<Integer>(width_key, {}).value_or(route.width);
  settings.check(stated == route.width, width_key,
                 fmt::format("is {}, but {} gives {}", stated, key, route.width),
                 "make them equal, or leave the first out");
  return route;
}

void check_routes(Settings& settings, const DitConfig& dit, const ConditionerConfigs& conditioners) {
  for (std::size_t place = 0; place < conditioners.size(); ++place) {
    const auto takes = [place](const Route* route) { return std::ranges::count(route->members, place) > 0; };
    const ConditionerConfig& config = conditioners[place];
    settings.check(
        std::ranges::any_of(std::vector{&dit.context, &dit.global, &dit.concat, &dit.prepend}, takes),
        config.key("type"), "describes a conditioner that nothing uses",
        "name it in a list such as model.input_concat_ids, or remove it");
    settings.check(!config.is_tokens() || !takes(&dit.global), "model.global_cond_ids",
                   fmt::format("names '{}', which is a sequence of tokens", excerpt(config.id)),
                   "put it in model.input_concat_ids or model.cross_attention_cond_ids");
    const bool is_text_sequence = config.is_text() && !config.text.is_pooled;
    settings.check(!is_text_sequence || !(takes(&dit.global) || takes(&dit.concat)), config.key("type"),
                   "gives a sequence of its own length, which is neither global nor in time with the frames",
                   "name it only in model.cross_attention_cond_ids or model.prepend_cond_ids");
  }
  settings.check(!dit.adaptive_norm || dit.prepend.members.empty(), "model.prepend_cond_ids",
                 "cannot be used with model.global_cond_type=adaLN", "use model.cross_attention_cond_ids");
  settings.check(
      dit.project_global || dit.global.width == 0 || dit.global.width == dit.width,
      "model.project_global_cond",
      fmt::format("is false, but the global conditions have a width of {} and model.embed_dim is {}",
                  dit.global.width, dit.width),
      "set it to true");
}

void check_heads(Settings& settings, const DitConfig& dit) {
  constexpr Integer kLeastHead = 32;
  const Integer size = dit.head_size();
  const bool fits =
      dit.width % dit.heads == 0 && size >= kLeastHead && (size <= 2 * kLeastHead || size % 4 == 0);
  settings.check(fits, "model.num_heads",
                 fmt::format("is {}, and model.embed_dim is {}", dit.heads, dit.width),
                 "rotary positions need heads of a whole size: 32 to 64, or a greater multiple of 4");
  if (!fits || dit.context.members.empty()) return;
  const Integer width = dit.context_width();
  settings.check(width % size == 0 && dit.width % width == 0, "model.project_cond_tokens",
                 fmt::format("is false, but conditions of width {} cannot be shared among {} heads of {}",
                             width, dit.heads, size),
                 "set it to true, or use a multiple of the heads' size that divides model.embed_dim");
}

DitConfig read_dit(Settings& settings, const ConditionerConfigs& conditioners) {
  DitConfig dit;
  dit.channels = settings.number("model.io_channels", dit.channels, kWidth);
  dit.patch = settings.number("model.patch_size", dit.patch, {1, 1024});
  dit.width = settings.number("model.embed_dim", dit.width, kWidth);
  dit.depth = settings.number("model.depth", dit.depth, {1, 1024});
  dit.heads = settings.number("model.num_heads", dit.heads, kWidth);
  dit.project_context = settings.flag("model.project_cond_tokens", dit.project_context);
  dit.project_global = settings.flag("model.project_global_cond", dit.project_global);
  dit.adaptive_norm = settings.choice("model.global_cond_type", {"prepend", "adaLN"}) == "adaLN";
  dit.qk_norm = settings.flag("model.qk_norm", dit.qk_norm);
  const auto route = std::bind_front(read_route, std::ref(settings), std::cref(conditioners));
  dit.context = route("model.cross_attention_cond_ids", "model.cond_token_dim", Join::kInTime);
  dit.global = route("model.global_cond_ids", "model.global_cond_dim", Join::kInWidth);
  dit.concat = route("model.input_concat_ids", "model.input_concat_dim", Join::kInWidth);
  dit.prepend = route("model.prepend_cond_ids", "model.prepend_cond_dim", Join::kInTime);
  check_routes(settings, dit, conditioners);
  check_heads(settings, dit);
  return dit;
}

LossConfig read_loss(Settings& settings) {
  LossConfig loss;
  loss.logit_normal_times =
      settings.choice("loss.timestep_sampler", {"uniform", "logit_normal"}) != "uniform";
  loss.condition_dropout = settings.number("loss.cfg_dropout_prob", loss.condition_dropout, kShare);
  loss.mask_padding = settings.flag("loss.mask_padding", loss.mask_padding);
  loss.mask_padding_dropout = settings.number("loss.mask_padding_dropout", loss.mask_padding_dropout, kShare);
  settings.check(loss.mask_padding || loss.mask_padding_dropout == 0, "loss.mask_padding_dropout",
                 "has no effect without loss.mask_padding", "set it to 0, or that to true");
  loss.by_noise_level = settings.flag("loss.by_noise_level", loss.by_noise_level);
  return loss;
}

SamplerConfig read_sampler(Settings& settings, Objective objective) {
  using Kind = SamplerConfig::Kind;
  const bool is_flow = objective == Objective::kRectifiedFlow;
  if (is_flow) settings.prefer({{"sample.sampler", "euler"}});
  SamplerConfig sampler;
  sampler.kind = settings.one_of<Kind>("sample.sampler", {"dpmpp-2m-sde", "dpmpp-2m", "ddim", "euler"});
  settings.check((sampler.kind == Kind::kEuler) == is_flow, "sample.sampler",
                 fmt::format("does not suit model.diffusion_objective={}", is_flow ? "rectified_flow" : "v"),
                 is_flow ? "use euler" : "use dpmpp-2m-sde, dpmpp-2m or ddim");
  sampler.steps = settings.number("sample.steps", sampler.steps, {1, 100'000});

  const bool is_sde = sampler.kind == Kind::kDpmSde;
  sampler.eta = settings.optional_number("sample.eta", kShare).value_or(is_sde ? 1 : 0);
  settings.check(sampler.eta == 0 || is_sde || sampler.kind == Kind::kDdim, "sample.eta",
                 "is set, but this sampler adds no noise", "leave it out, or use dpmpp-2m-sde or ddim");
  sampler.sigma_min = settings.number("sample.sigma_min", sampler.sigma_min, kPositive);
  sampler.sigma_max = settings.number("sample.sigma_max", sampler.sigma_max, kPositive);
  settings.check(sampler.sigma_max > sampler.sigma_min, "sample.sigma_max",
                 fmt::format("is {}, but sample.sigma_min is {}", sampler.sigma_max, sampler.sigma_min),
                 "make it the greater");
  sampler.rho = settings.number("sample.rho", sampler.rho, {0.01, 10});
  const bool is_dpm = is_sde || sampler.kind == Kind::kDpm;
  // Not sample.sigma_min: most runs set it, and they could then not be sampled in another way.
  for (const auto& [key, value, usual] :
       {std::tuple("sample.sigma_max", sampler.sigma_max, SamplerConfig().sigma_max),
        std::tuple("sample.rho", sampler.rho, SamplerConfig().rho)}) {
    settings.check(is_dpm || value == usual, key, "has no effect on this sampler",
                   fmt::format("leave it at {}, or use dpmpp-2m-sde or dpmpp-2m", usual));
  }
  sampler.variation = settings.flag("sample.variation", sampler.variation);
  settings.check(!sampler.variation || is_dpm, "sample.variation",
                 "needs a sampler that starts at sample.sigma_max", "use dpmpp-2m-sde or dpmpp-2m");
  sampler.frames = settings.optional_number<Integer>("sample.frames", {1, 1'000'000});
  return sampler;
}

void read_guidance(Settings& settings, LatentDiffusionConfig& config) {
  const bool can_drop = config.dit.context.width > 0 || config.dit.prepend.width > 0 ||
                        std::ranges::any_of(config.conditioners, &ConditionerConfig::is_tokens);
  const bool can_guide = can_drop && config.loss.condition_dropout > 0;
  const std::vector<double> none{1};
  SamplerConfig& sampler = config.sampler;
  sampler.guidance = settings.numbers("sample.guidance", can_guide ? sampler.guidance : none, {0, 1000});
  settings.check(!sampler.guidance.empty(), "sample.guidance", "is empty", "give a scale; 1 is no guidance");
  sampler.guidance_rescale = settings.number("sample.guidance_rescale", sampler.guidance_rescale, kShare);
  const std::string finding = can_drop ? "needs a loss.cfg_dropout_prob above 0"
                                       : "needs a condition that can be dropped: tokens, or one in "
                                         "model.cross_attention_cond_ids or model.prepend_cond_ids";
  settings.check(can_guide || sampler.guidance == none, "sample.guidance", finding, "set it to 1");
  settings.check(can_guide || sampler.guidance_rescale == 0, "sample.guidance_rescale", finding,
                 "set it to 0");
}

/// The run's config keeps the codec's identity, so the codec may move but not change.
void read_codec_identity(Settings& settings, const ModelName& codec) {
  std::string found;
  try {
    if (!codec.empty()) found = codec_identity(codec);
  } catch (const Error& error) {
    settings.check(false, "data.codec", fmt::format("names {}: {}", codec.text, error.finding()),
                   error.remedy());
  }
  settings.prefer({{"data.codec_identity", found}});
  const std::string expected = settings.optional_text("data.codec_identity").value_or(found);
  settings.check(found.empty() || found == expected, "data.codec",
                 fmt::format("has the weights {}, but data.codec_identity is {}", found, expected),
                 "name the checkpoint or export of the codec that the model was trained with");
}

ModelName read_codec(Settings& settings) {
  // stable-audio-tools has one option for the autoencoder, whether it is to encode or only to decode.
  constexpr const char* kTheirKey = "pretransform_ckpt_path";
  if (const std::optional<std::string> theirs = settings.optional_text(kTheirKey)) {
    const bool encodes = settings.optional_text("data.latent_column") == "audio";
    settings.prefer({{encodes ? "data.codec" : "sample.codec", *theirs}});
    for (const char* key : {"data.codec", "sample.codec"}) {
      if (settings.is_on_command_line(kTheirKey)) settings.forget_in_file(key);
    }
  }
  ModelName codec = settings.model("data.codec");
  // A run has both keys, and its codec may have moved.
  if (const ModelName decoder = settings.model("sample.codec"); settings.is_on_command_line("data.codec")) {
    std::error_code unreadable;
    if (!decoder.empty() && decoder.is_path() && !std::filesystem::exists(decoder.text, unreadable))
      settings.forget_in_file("sample.codec");
  }
  codec.config = settings.optional_text("data.codec_config").value_or("");
  if (!codec.config.starts_with('{')) codec.config = settings.path("data.codec_config");
  return codec;
}

void read_data(Settings& settings, LatentDiffusionConfig& config) {
  config.codec = read_codec(settings);
  config.column = settings.text("data.latent_column", config.codec.empty() ? "vae" : "audio");
  settings.check((config.column == "audio") != config.codec.empty(), "data.latent_column",
                 fmt::format("is '{}', and data.codec is {}", excerpt(config.column),
                             config.codec.empty() ? "not set" : "set"),
                 "name a column of latents, or the column 'audio' and the codec that is to encode it");
  read_codec_identity(settings, config.codec);
  if (!config.codec.empty()) settings.prefer({{"sample.codec", config.codec.text}});
  config.latent_scale = settings.number("model.latent_scale", config.latent_scale, kPositive);
  config.rate_hz = settings.optional_number("model.frame_rate", kPositive);
}

std::shared_ptr<const RecipeConfig> read_config(Settings& settings) {
  settings.prefer({{"data.global_batch_size", "8"},
                   {"ema.kind", "ramped"},
                   {"ema.decay", "0.9999"},
                   {"ema.ramp_power", "0.75"},
                   {"run.log_every", "100"},
                   {"run.checkpoint_every", "10000"}});
  auto config = std::make_shared<LatentDiffusionConfig>();
  read_data(settings, *config);
  config->conditioners = read_conditioners(settings);
  config->dit = read_dit(settings, config->conditioners);
  config->objective = settings.one_of<Objective>("model.diffusion_objective", {"v", "rectified_flow"});
  config->loss = read_loss(settings);
  config->optimizer = read_optimizer(settings, {.lr = 5e-5});
  config->sampler = read_sampler(settings, config->objective);
  read_guidance(settings, *config);
  config->output = SampleOutput(settings, config->codec.config);
  return config;
}

}  // namespace

SampleInput LatentDiffusionConfig::sample_input() const {
  return std::ranges::any_of(conditioners, &ConditionerConfig::is_text) ? SampleInput::kRowsOrText
                                                                        : SampleInput::kRows;
}

}  // namespace shardwave::latent

namespace shardwave {

RecipeKind latent_diffusion_recipe() {
  return {.name = "latent-diffusion", .read = latent::read_config, .translate = latent::translate_model_json};
}

}  // namespace shardwave
