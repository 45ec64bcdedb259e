#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <utility>

#include "shardwave/dataio/core/error.h"
#include "shardwave/dataio/core/json.h"
#include "shardwave/dataio/core/text.h"
#include "shardwave/loaders/options/ranks.h"
#include "shardwave/trainer/recipes/waveform_diffusion/waveform_diffusion_config.h"

namespace shardwave {
namespace {

namespace stdfs = std::filesystem;

/// Their keys that only have another name here.
constexpr auto kRenamed = std::to_array<std::pair<const char*, const char*>>(
    {{"training.seed", "train.seed"},
     {"training.learning_rate", "optimizer.lr"},
     {"training.weight_decay", "optimizer.weight_decay"},
     {"training.epochs", "train.epochs"},
     {"training.grad_clip_norm", "optimizer.grad_clip"},
     {"training.ema_decay", "ema.decay"},
     {"diffusion.timestep_respacing", "sample.respacing"}});

/// Takes their keys out one by one. What is left keeps its name, so Settings refuses it unless it is ours
/// too.
class Translation {
 public:
  Translation(const Json& document, stdfs::path file) : file_(std::move(file)) { add(document, ""); }

  Json finish() && {
    for (const char* key : {"model.in_channels", "model.length", "training.global_batch_size",
                            "training.learning_rate", "training.epochs"}) {
      if (!keys_.contains(key)) refuse(key, "is not set", "add it");
    }
    translate_accumulation();
    translate_variance();
    drop_overruled();
    translate_paths();
    for (const auto& [theirs, ours] : kRenamed) {
      if (Json value = take(theirs); !value.is_null()) keys_[ours] = std::move(value);
    }
    const Json use_amp = take("training.use_amp", true);
    if (!use_amp.is_boolean()) refuse("training.use_amp", "is no truth value", "give true or false");
    const std::int64_t interval = take_count("output.checkpoint_every_epochs", 5, 1);
    Json ours{{"data.dataset_key", "data"},
              {"data.threads", std::max<std::int64_t>(1, take_count("training.num_workers", 8, 0))},
              {"train.precision", use_amp.get<bool>() ? "float16" : "float32"},
              {"train.gpu_precision", use_amp.get<bool>() ? "float16" : "float32"},
              {"run.interval_unit", "epochs"},
              {"run.log_every", 1},
              {"run.eval_every", interval},
              {"run.checkpoint_every", interval},
              {"run.keep_checkpoints", 0},
              {"run.samples", 0}};
    ours.update(keys_);
    return ours;
  }

 private:
  void add(const Json& section, const std::string& prefix) {
    for (const auto& [name, value] : section.items()) {
      if (value.is_object()) {
        add(value, prefix + name + ".");
      } else if (value.is_string() ? !value.get<std::string>().empty() : !value.is_null()) {
        keys_[prefix + name] = value;
      }
    }
  }

  [[noreturn]] void refuse(const char* key, const std::string& finding, const std::string& remedy) const {
    throw UsageError({.file = file_}, fmt::format("{} {}", key, finding), remedy);
  }

  Json take(const char* key, const Json& fallback = {}) {
    Json value = keys_.value(key, fallback);
    keys_.erase(key);
    return value;
  }

  std::int64_t take_count(const char* key, std::int64_t fallback, std::int64_t least) {
    const Json value = take(key, fallback);
    if (!value.is_number_integer() || value < least)
      refuse(key, fmt::format("cannot be {}", excerpt(to_text(value))),
             fmt::format("give a whole number of at least {}", least));
    return value.get<std::int64_t>();
  }

  /// Empty if unset.
  stdfs::path take_path(const char* key) {
    const Json value = take(key);
    if (value.is_null()) return {};
    const std::string path = value.is_string() ? value.get<std::string>() : to_text(value);
    return path.starts_with("~/") ? stdfs::path(path) : root_ / path;
  }

  void translate_accumulation() {
    const std::int64_t batch = take_count("training.global_batch_size", 0, 1);
    const std::int64_t parts = take_count("training.gradient_accumulation_steps", 1, 1);
    keys_["data.global_batch_size"] = batch;
    const std::int64_t share = ((batch - 1) / ranks_from_any_launcher().world_size) + 1;
    if (parts > 1) keys_["train.micro_batch_size"] = ((share - 1) / parts) + 1;
  }

  /// One key sets both the network's channels and the loss.
  void translate_variance() {
    const Json learns = take("model.learn_sigma");
    if (learns.is_null()) return;
    if (const Json other = keys_.value("diffusion.learn_sigma", learns); other != learns) {
      refuse("model.learn_sigma",
             fmt::format("is {}, but diffusion.learn_sigma is {}", excerpt(to_text(learns)),
                         excerpt(to_text(other))),
             "keep one of the two");
    }
    keys_["diffusion.learn_sigma"] = learns;
  }

  /// Their trainer ignores a flag that another overrules, where we would refuse it.
  void drop_overruled() {
    const bool learns = keys_.value("diffusion.learn_sigma", Json(true)) == true;
    const auto drop = [this](const char* key) {
      if (keys_.value(key, Json()).is_boolean()) keys_.erase(key);
    };
    if (learns) drop("diffusion.sigma_small");
    if (!learns || keys_.value("diffusion.use_kl", Json()) == true) drop("diffusion.rescale_learned_sigmas");
  }

  /// Their paths start at the project's root: the nearest folder from which they lead to the files.
  void find_root() {
    std::vector<stdfs::path> folders{file_.parent_path()};
    for (stdfs::path above = stdfs::absolute(file_).lexically_normal().parent_path();
         above.has_relative_path();) {
      above = above.parent_path();
      folders.push_back(above);
    }
    folders.emplace_back();
    const auto has_inputs = [&](const stdfs::path& folder) {
      return std::ranges::any_of(
          std::array{"data.train_h5", "training.resume_checkpoint"}, [&](const char* key) {
            const Json path = keys_.value(key, Json());
            std::error_code unreadable;
            return path.is_string() && stdfs::path(path.get<std::string>()).is_relative() &&
                   stdfs::exists(folder / path.get<std::string>(), unreadable);
          });
    };
    const auto found = std::ranges::find_if(folders, has_inputs);
    root_ = found != folders.end() ? *found : folders.front();
  }

  void translate_paths() {
    find_root();
    if (const stdfs::path data = take_path("data.train_h5"); !data.empty())
      keys_["data.source"] = data.string();
    if (const stdfs::path run = take_path("output.directory"); !run.empty()) keys_["run.dir"] = run.string();
    if (const stdfs::path checkpoint = take_path("training.resume_checkpoint"); !checkpoint.empty())
      keys_["train.fork_from"] = checkpoint.string();
  }

  stdfs::path file_;
  stdfs::path root_;
  Json keys_ = Json::object();
};

}  // namespace

Json translate_swag_config(const Json& document, const stdfs::path& file) {
  const bool is_theirs =
      document.contains("training") && document.contains("diffusion") && document.contains("model");
  return is_theirs ? Translation(document, file).finish() : Json();
}

}  // namespace shardwave
