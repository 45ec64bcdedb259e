#include <fmt/core.h>

#include <algorithm>
#include <map>

#include "shardwave/dataio/core/error.h"
#include "shardwave/dataio/core/json.h"
#include "shardwave/dataio/core/text.h"
#include "shardwave/dataio/formats/dataset_json/section.h"
#include "shardwave/trainer/recipes/latent_diffusion/latent_diffusion_config.h"

// Values are only moved to our keys here. Settings checks them, as it does those of our own configs.
namespace shardwave::latent {
namespace {

using Names = std::vector<std::string>;

/// Refuses a part that we lack, by its name.
std::string one_of(const Section& section, const std::string& key, const Names& supported,
                   const std::string& remedy) {
  std::string name = section.text(key);
  if (std::ranges::count(supported, name) == 0)
    section.refuse(key, fmt::format("is '{}', which is not supported", excerpt(name)), remedy);
  return name;
}

class Translator {
 public:
  Json translate(const Section& top) {
    one_of(top, "model_type", {"diffusion_cond"}, "the recipe latent-diffusion builds 'diffusion_cond'");
    top.allow({"model_type", "sample_rate", "sample_size", "audio_channels", "model", "training"});
    const Section model = top.section("model");
    model.allow({"io_channels", "pretransform", "conditioning", "diffusion"});
    add_diffusion(model);
    if (model.has("conditioning")) add_conditioning(model.section("conditioning"));
    if (top.has("training")) add_training(top.section("training"));
    add_data(top, top.has("training") && top.section("training").flag("pre_encoded"));
    return keys_;
  }

 private:
  /// Refuses any key that is neither `renamed` nor among the `others`.
  void move(const Section& section, const std::map<std::string, std::string>& renamed, Names others = {}) {
    for (const auto& [theirs, ours] : renamed) {
      others.push_back(theirs);
      if (section.has(theirs)) keys_[ours] = section.value(theirs);
    }
    section.allow(others);
  }

  void keep(const Section& section, const std::string& prefix, const Names& names, Names others) {
    std::map<std::string, std::string> renamed;
    for (const std::string& name : names) renamed[name] = prefix + name;
    move(section, renamed, std::move(others));
  }

  void add_diffusion(const Section& model) {
    const Section diffusion = model.section("diffusion");
    one_of(diffusion, "type", {"dit"}, "only 'dit' is built");
    keep(diffusion, "model.",
         {"diffusion_objective", "cross_attention_cond_ids", "global_cond_ids", "input_concat_ids",
          "prepend_cond_ids"},
         {"type", "config"});
    const Section dit = diffusion.section("config");
    keep(dit, "model.",
         {"io_channels", "patch_size", "embed_dim", "depth", "num_heads", "cond_token_dim", "global_cond_dim",
          "input_concat_dim", "prepend_cond_dim", "project_cond_tokens", "project_global_cond",
          "global_cond_type"},
         {"transformer_type", "attn_kwargs"});
    if (dit.has("transformer_type"))
      one_of(dit, "transformer_type", {"continuous_transformer"}, "only 'continuous_transformer' is built");
    if (dit.has("attn_kwargs")) keep(dit.section("attn_kwargs"), "model.", {"qk_norm"}, {});
    if (!model.has("io_channels")) return;
    const std::int64_t channels = model.integer("io_channels", 1);
    if (dit.has("io_channels") && dit.integer("io_channels", 1) != channels)
      dit.refuse_value("io_channels", fmt::format("make it equal to model.io_channels, {}", channels));
    keys_["model.io_channels"] = channels;
  }

  void add_conditioning(const Section& conditioning) {
    move(conditioning, {{"cond_dim", "model.cond_dim"}}, {"configs", "default_keys"});
    if (!conditioning.value("configs").is_array()) conditioning.refuse_value("configs", "write a list");
    Json by_id = Json::object();
    for (const Json& entry : conditioning.value("configs")) {
      const Json id = entry.is_object() ? entry.value("id", Json()) : Json();
      const std::string name = id.is_string() ? id.get<std::string>() : "";
      if (name.empty() || name.find('.') != std::string::npos || by_id.contains(name)) {
        conditioning.refuse("configs", fmt::format("has an entry whose id is {}", excerpt(to_text(id))),
                            "give each an id of its own, without a dot");
      }
      by_id[name] = entry;
    }
    // So that messages name an entry by its id.
    const std::string place = "model.conditioning.configs";
    const Json document{{place, by_id}};
    const Section entries = Section(document, conditioning.file()).section(place);
    for (const std::string& id : entries.keys()) add_conditioner(id, entries.section(id));
    if (!conditioning.has("default_keys")) return;
    const Section fields = conditioning.section("default_keys");
    for (const std::string& id : fields.keys()) {
      if (by_id.contains(id)) keys_["model.conditioners." + id + ".default_field"] = fields.text(id);
    }
  }

  void add_conditioner(const std::string& id, const Section& entry) {
    entry.allow({"id", "type", "config"});
    const std::string type =
        one_of(entry, "type", {"number", "int", "tokens", "semantic", "t5", "clap_text"},
               "remove it: the conditioners here are number, int, tokens, t5 and clap_text");
    const bool is_scalar = type == "number" || type == "int";
    const std::string prefix = "model.conditioners." + id + ".";
    keys_[prefix + "type"] = type == "semantic" ? "tokens" : type;
    if (type != "tokens" && type != "semantic") demo_ids_.push_back(id);
    if (type == "semantic") keys_[prefix + "column"] = "semantic";
    if (!entry.has("config")) return;
    const Section config = entry.section("config");
    if (is_scalar) {
      keep(config, prefix, {"output_dim", "min_val", "max_val", "field"}, {});
      return;
    }
    if (type == "t5" || type == "clap_text") {
      add_text_encoder(config, prefix, type == "t5");
      return;
    }
    keep(config, prefix, {"output_dim", "vocabulary", "codebooks", "column", "frame_rate"},
         {"vocab_size", "n_codebooks"});
    if (config.has("vocab_size")) keys_[prefix + "vocabulary"] = config.value("vocab_size");
    if (config.has("n_codebooks")) keys_[prefix + "codebooks"] = config.value("n_codebooks");
  }

  void add_text_encoder(const Section& config, const std::string& prefix, bool is_t5) {
    const char* const learns = is_t5 ? "enable_grad" : "finetune";
    if (config.flag(learns))
      config.refuse_value(learns, "the text encoder stays frozen here: set it to false");
    if (!is_t5) {
      // The last two are about its audio side.
      keep(config, prefix, {"output_dim", "project_out", "use_text_features", "feature_layer_ix"},
           {"clap_ckpt_path", learns, "audio_model_type", "enable_fusion"});
      if (config.has("clap_ckpt_path")) keys_[prefix + "encoder"] = config.text("clap_ckpt_path");
      return;
    }
    keep(config, prefix, {"output_dim", "project_out", "max_length"}, {"t5_model_name", learns});
    if (!config.has("t5_model_name")) return;
    const std::string name = config.text("t5_model_name");
    const char* const owner = name.starts_with("t5-")       ? "hf://google-t5/"
                              : name.starts_with("google/") ? "hf://"
                                                            : "";
    keys_[prefix + "encoder"] = owner + name;
  }

  void add_training(const Section& training) {
    move(training,
         {{"learning_rate", "optimizer.lr"},
          {"cfg_dropout_prob", "loss.cfg_dropout_prob"},
          {"timestep_sampler", "loss.timestep_sampler"},
          {"mask_padding", "loss.mask_padding"},
          {"mask_padding_dropout", "loss.mask_padding_dropout"},
          {"log_loss_info", "loss.by_noise_level"}},
         {"use_ema", "pre_encoded", "optimizer_configs", "demo"});
    if (training.has("use_ema") && !training.flag("use_ema")) keys_["ema.kind"] = "none";
    if (training.has("demo")) add_demo(training.section("demo"));
    if (!training.has("optimizer_configs")) return;
    training.section("optimizer_configs").allow({"diffusion"});
    const Section both = training.section("optimizer_configs").section("diffusion");
    both.allow({"optimizer", "scheduler"});
    add_optimizer(both.section("optimizer"));
    if (both.has("scheduler")) add_scheduler(both.section("scheduler"));
  }

  void add_optimizer(const Section& optimizer) {
    optimizer.allow({"type", "config"});
    const bool is_adamw = one_of(optimizer, "type", {"AdamW", "Adam"}, "use AdamW or Adam") == "AdamW";
    // PyTorch's defaults.
    keys_["optimizer.lr"] = 1e-3;
    keys_["optimizer.weight_decay"] = is_adamw ? 0.01 : 0;
    const Section config = optimizer.section("config");
    keep(config, "optimizer.", {"lr", "eps", "weight_decay"}, {"betas"});
    if (!is_adamw && keys_["optimizer.weight_decay"] != 0)
      config.refuse_value("weight_decay", "Adam's coupled decay is not supported: use AdamW");
    if (!config.has("betas")) return;
    const Json& betas = config.value("betas");
    if (!betas.is_array() || betas.size() != 2) config.refuse_value("betas", "write a list of two numbers");
    keys_["optimizer.beta1"] = betas[0];
    keys_["optimizer.beta2"] = betas[1];
  }

  void add_scheduler(const Section& scheduler) {
    scheduler.allow({"type", "config"});
    const Section config = scheduler.section("config");
    if (one_of(scheduler, "type", {"InverseLR", "ExponentialLR"},
               "use InverseLR or ExponentialLR, or remove it and set schedule.kind") == "ExponentialLR") {
      keys_["schedule.kind"] = "exponential";
      move(config, {{"gamma", "schedule.exponential_decay"}});
      return;
    }
    keys_.update(
        {{"schedule.kind", "inverse"}, {"schedule.inverse_steps", 1}, {"schedule.inverse_power", 1}});
    move(config,
         {{"inv_gamma", "schedule.inverse_steps"},
          {"power", "schedule.inverse_power"},
          {"warmup", "schedule.warmup"}},
         {"final_lr"});
    if (!config.has("final_lr")) return;
    const Json& rate = keys_["optimizer.lr"];
    if (!config.value("final_lr").is_number() || !rate.is_number() || rate <= 0)
      config.refuse_value("final_lr", "write it as a number, and the optimiser's lr as one above 0");
    keys_["schedule.floor"] = config.value("final_lr").get<double>() / rate.get<double>();
  }

  void add_demo(const Section& demo) {
    move(demo,
         {{"demo_every", "run.eval_every"},
          {"demo_steps", "sample.steps"},
          {"num_demos", "run.samples"},
          {"demo_cfg_scales", "sample.guidance"}},
         {"demo_cond", "demo_cond_from_batch"});
    if (demo.flag("demo_cond_from_batch") || !demo.has("demo_cond")) return;
    for (const std::string& id : demo_ids_) {
      Json values = Json::array();
      for (const Json& conditions : demo.value("demo_cond")) {
        if (!conditions.contains(id))
          demo.refuse("demo_cond", fmt::format("has an entry without '{}'", excerpt(id)), "add it");
        values.push_back(conditions[id]);
      }
      keys_["sample.conditions." + id] = values;
    }
  }

  void add_data(const Section& top, bool is_pre_encoded) {
    const Section model = top.section("model");
    if (!model.has("pretransform")) return;
    const std::string remedy =
        "set training.pre_encoded to true and train on stored latents, or use DAC or Oobleck through "
        "data.codec";
    const Section autoencoder = model.section("pretransform");
    // The last three only say how to run an autoencoder.
    move(autoencoder, {{"scale", "model.latent_scale"}},
         {"type", "config", "iterate_batch", "model_half", "chunked"});
    const Section config = autoencoder.section("config");
    const bool is_oobleck =
        config.has("encoder") && config.section("encoder").json().value("type", Json()) == "oobleck";
    if (is_oobleck && top.has("sample_rate")) {
      // Not the file's path, which an export would need wherever it goes.
      Json document;
      document["sample_rate"] = top.value("sample_rate");
      document["model"] = config.json();
      keys_["data.codec_config"] = to_text(document);
    }
    if (is_pre_encoded) {
      add_latents(top, config);
      return;
    }
    if (one_of(autoencoder, "type", {"autoencoder", "dac_pretrained"}, remedy) == "autoencoder")
      one_of(config.section("encoder"), "type", {"dac", "oobleck"}, remedy);
    keys_.update({{"data.latent_column", "audio"},
                  {"data.frames", top.value("sample_size")},
                  {"data.sample_rate", top.value("sample_rate")},
                  {"data.channels", top.has("audio_channels") ? top.value("audio_channels") : Json(2)}});
  }

  void add_latents(const Section& top, const Section& autoencoder) {
    if (!autoencoder.has("downsampling_ratio")) return;
    const std::int64_t hop = autoencoder.integer("downsampling_ratio", 1);
    keys_["model.frame_rate"] = static_cast<double>(top.integer("sample_rate", 1)) / static_cast<double>(hop);
    if (top.has("sample_size")) keys_["data.frames"] = top.integer("sample_size", hop) / hop;
  }

  Json keys_{{"train.seed", 42}, {"train.gpu_precision", "float16"}};
  /// Those to which `demo_cond` gives values.
  Names demo_ids_;
};

}  // namespace

Json translate_model_json(const Json& document, const std::filesystem::path& file) {
  if (!document.contains("model_type") || !document.contains("model")) return nullptr;
  try {
    return Translator().translate(Section(document, file));
  } catch (const DataError& error) {
    throw UsageError(error.place(), error.finding(), error.remedy());
  }
}

}  // namespace shardwave::latent
