#include "shardwave/trainer/config/train_config.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>

#include "shardwave/dataio/core/text.h"
#include "shardwave/trainer/config/limits.h"

namespace shardwave {
namespace {

using Integer = std::int64_t;

constexpr Bounds<Integer> kTimeout{1, 1'000'000};
constexpr Bounds<Integer> kInterval{0, kMaxSteps};

struct Refusal {
  std::string_view last_part;
  const char* reason;
};

/// Options that users bring from Python trainers, in whichever section they put them.
constexpr std::array<Refusal, 7> kRefusals{{
    {"compile", "torch.compile traces Python, and has no form in LibTorch; remove the key"},
    {"gradient_accumulation_steps",
     "it follows from data.global_batch_size and train.micro_batch_size; set those"},
    {"device", "set the key `device`, which is in no section"},
    {"fsdp", "set parallel.strategy=full_shard, with which no rank holds the whole model"},
    {"sharding_strategy", "set parallel.strategy to ddp, shard_grad_op or full_shard"},
    {"grad_checkpointing", "set train.activation_checkpointing"},
    {"wandb_log", "set run.wandb_project; see docs/monitoring.md"},
}};

void read_length(Settings& settings, TrainConfig& config) {
  constexpr Bounds<Integer> kCount{1, kMaxSteps};
  if (settings.is_given("train.steps")) settings.prefer({{"train.epochs", ""}});
  config.epochs = settings.optional_number("train.epochs", kCount);
  if (config.epochs) {
    settings.prefer({{"train.steps", ""}});
    config.steps = settings.optional_number("train.steps", kCount).value_or(kMaxSteps);
  } else {
    config.steps = settings.number<Integer>("train.steps", 100'000, kCount);
  }
}

constexpr std::array kPrecisionNames{"float32", "bfloat16", "float16"};

void read_precision(Settings& settings, TrainConfig& config) {
  const std::vector<std::string> names(kPrecisionNames.begin(), kPrecisionNames.end());
  config.precision = settings.one_of<Precision>("train.precision", names);
  config.tf32 = settings.flag("train.tf32", false);
  config.sets_precision = settings.is_given("train.precision");
  config.sets_tf32 = settings.is_given("train.tf32");
  if (settings.optional_text("train.gpu_precision"))
    config.gpu_precision = settings.one_of<Precision>("train.gpu_precision", names);
}

void default_precision(TrainConfig& config, Precision precision, bool tf32) {
  if (!config.sets_precision) config.precision = precision;
  if (!config.sets_tf32) config.tf32 = tf32;
  config.resolved["train.precision"] = name_of(config.precision);
  config.resolved["train.tf32"] = config.tf32;
}

std::vector<Renaming> read_renamings(Settings& settings) {
  std::vector<Renaming> rules;
  for (const std::string& rule : settings.texts("train.rename")) {
    const std::size_t sign = rule.find('=');
    const Renaming& parsed = rules.emplace_back(
        Renaming{std::string(trimmed(rule.substr(0, sign))), std::string(trimmed(rule.substr(sign + 1)))});
    settings.check(sign != std::string::npos && !parsed.from.empty() &&
                       std::ranges::count(parsed.to, '*') <= std::ranges::count(parsed.from, '*'),
                   "train.rename", fmt::format("has the rule '{}'", excerpt(rule)),
                   "write THEIRS=OURS, such as net.*.attention=blocks.*.attn");
  }
  return rules;
}

WandbConfig read_wandb(Settings& settings) {
  const std::optional<std::string> project = settings.optional_text("run.wandb_project");
  const auto beside_project = [&](const char* key) {
    std::optional<std::string> value = settings.optional_text(key);
    settings.check(project || !value || settings.is_cleared("run.wandb_project"), key,
                   "has no effect without run.wandb_project", "set that too");
    return value;
  };
  return {project, beside_project("run.wandb_entity"), beside_project("run.wandb_name"),
          beside_project("run.wandb_id")};
}

void read_train(Settings& settings, TrainConfig& config) {
  read_length(settings, config);
  config.seed = static_cast<std::uint64_t>(settings.number<Integer>("train.seed", 0));
  config.threads = settings.optional_number<int>("train.threads", {1, kMaxThreads});
  config.micro_batch_size = settings.optional_number<Integer>("train.micro_batch_size", {1, kMaxBatch});
  read_precision(settings, config);
  config.activation_checkpointing = settings.flag("train.activation_checkpointing", false);
  config.first_loss_scale = settings.number("train.loss_scale", 65'536.0, {0x1p-10, 0x1p60});
  const bool skips = settings.choice("train.on_nonfinite", {"fail", "skip"}) == "skip";
  const auto most_skipped = settings.number<Integer>("train.most_skipped", 100, {.low = 1});
  config.skippable_updates = skips ? most_skipped : 0;

  config.init = {.from = settings.path("train.init_from"),
                 .key = settings.text("train.init_key", ""),
                 .strict = settings.flag("train.init_strict", true),
                 .optimizer = settings.flag("train.init_optimizer", false)};
  for (const auto& [key, is_set] : {std::pair{"train.init_key", !config.init.key.empty()},
                                    {"train.init_optimizer", config.init.optimizer}})
    settings.check(!is_set || !config.init.from.empty(), key, "has no effect without train.init_from",
                   "set that too, or leave this out");
  config.fork_from = settings.path("train.fork_from");
  config.init.renamings = read_renamings(settings);
  settings.check(config.init.renamings.empty() || !config.init.from.empty() || !config.fork_from.empty() ||
                     settings.is_cleared("train.fork_from"),
                 "train.rename", "has no effect without train.init_from or train.fork_from",
                 "set one, or leave this out");
}

RunConfig read_run(Settings& settings) {
  RunConfig run{.dir = settings.path("run.dir"),
                .log_every = settings.number<Integer>("run.log_every", 25, kInterval),
                .eval_every = settings.number<Integer>("run.eval_every", 2000, kInterval),
                .eval_batches = settings.number<Integer>("run.eval_batches", 25, {0, kMaxBatch}),
                .checkpoint_every = settings.number<Integer>("run.checkpoint_every", 2000, kInterval),
                .keep_checkpoints = settings.number<Integer>("run.keep_checkpoints", 3),
                .samples = settings.number<Integer>("run.samples", 4),
                .sample_seconds = settings.number("run.sample_seconds", 5.0, kSeconds),
                .intervals_in_epochs = settings.choice("run.interval_unit", {"steps", "epochs"}) == "epochs",
                .keep_every = settings.number<Integer>("run.keep_every", 0, kInterval),
                .keep_steps = settings.numbers<Integer>("run.keep_steps", {}, {1, kMaxSteps}),
                .best_metric = settings.optional_text("run.best_metric"),
                .best_is_highest = settings.choice("run.best_is", {"lowest", "highest"}) == "highest",
                .tensorboard = settings.flag("run.tensorboard", true),
                .wandb = read_wandb(settings),
                .eval_on_training = settings.flag("run.eval_on_training", false)};
  settings.require("run.dir", "FOLDER");
  return run;
}

void check_best_metric(Settings& settings, const TrainConfig& config) {
  const std::string name = config.run.best_metric.value_or("val/");
  const bool has_ema = config.ema.kind != EmaConfig::Kind::kNone;
  settings.check(name.starts_with("val/") || name.starts_with("samples/") ||
                     (has_ema && name.starts_with("val_ema/")) || !settings.is_given("run.best_metric"),
                 "run.best_metric", "names no figure of an evaluation",
                 "start it with val/ or samples/, or with val_ema/ if there is an EMA");
}

CommandsConfig read_commands(Settings& settings) {
  return {.on_evaluation = settings.text("run.on_evaluation", ""),
          .on_finish = settings.text("run.on_finish", ""),
          .on_stop = settings.text("run.on_stop", ""),
          .on_failure = settings.text("run.on_failure", ""),
          .timeout = std::chrono::seconds(settings.number<Integer>("run.command_timeout_s", 600, kTimeout))};
}

ProfileConfig read_profile(Settings& settings) {
  return {.steps = settings.numbers<Integer>("profile.steps", {}, {1, kMaxSteps}),
          .every = settings.number<Integer>("profile.every", 0),
          .memory = settings.flag("profile.memory", true),
          .rows = settings.number<Integer>("profile.rows", 50, {.low = 1})};
}

std::vector<std::string> fixed_keys(const Json& saved, const TrainConfig& config) {
  std::vector<std::string> fixed = config.fixed_keys;
  // A run that had no EMA may start one.
  const Json ema = saved.value("ema.kind", Json("none"));
  if (ema != "none") fixed.emplace_back("ema.kind");
  if (ema == "posthoc") fixed.insert(fixed.end(), {"ema.widths", "ema.every", "ema.start"});
  return fixed;
}

}  // namespace

bool RunConfig::keeps(std::int64_t before, std::int64_t step) const {
  return (keep_every > 0 && step / keep_every > before / keep_every) ||
         std::ranges::any_of(keep_steps, [&](std::int64_t kept) { return before < kept && kept <= step; });
}

bool TrainConfig::forks_pytorch_run() const {
  std::error_code unreadable;
  return std::filesystem::is_regular_file(fork_from, unreadable);
}

void refuse_foreign_options(std::span<const ConfigEntry> entries) {
  for (const ConfigEntry& entry : entries) {
    const auto* refusal =
        std::ranges::find(kRefusals, entry.key.substr(entry.key.rfind('.') + 1), &Refusal::last_part);
    if (refusal != kRefusals.end() && entry.key != "device")
      throw UsageError(entry.place, fmt::format("'{}' is not supported", entry.key), refusal->reason);
  }
}

TrainConfig read_train_config(Settings& settings) {
  TrainConfig config;
  config.schedule = read_schedule(settings);
  config.ema = read_ema(settings);
  read_train(settings, config);
  read_data(settings, config);
  config.run = read_run(settings);
  check_best_metric(settings, config);
  config.commands = read_commands(settings);
  config.profile = read_profile(settings);
  config.sample_batch_size = settings.number<Integer>("sample.batch_size", 8, {1, kMaxBatch});
  config.device = read_device(settings);
  config.strategy = settings.one_of<Strategy>("parallel.strategy", {"ddp", "shard_grad_op", "full_shard"});
  config.timeout = std::chrono::seconds(settings.number<Integer>("parallel.timeout_s", 1800, kTimeout));
  settings.finish();
  config.resolved = settings.resolved();
  config.paths = settings.paths();
  config.fixed_keys = {"recipe", "train.seed", "data.split", "optimizer.kind"};
  for (const Option& row : options_of(config.loader)) {
    if (row.effect != Effect::kNone) config.fixed_keys.push_back("data." + row.id);
  }
  return config;
}

DeviceKind read_device(Settings& settings) {
  return settings.one_of<DeviceKind>("device", {"auto", "cpu", "cuda"});
}

const char* name_of(Precision precision) { return kPrecisionNames.at(static_cast<std::size_t>(precision)); }

void set_device(TrainConfig& config, DeviceKind device) {
  config.device = device;
  config.resolved["device"] = device == DeviceKind::kCuda ? "cuda" : "cpu";
  if (device == DeviceKind::kCuda && config.gpu_precision)
    default_precision(config, *config.gpu_precision, true);
}

void keep_precision(TrainConfig& config, const Json& saved) {
  const auto* name = std::ranges::find(kPrecisionNames, saved.value("train.precision", "float32"));
  default_precision(config, static_cast<Precision>(name - kPrecisionNames.begin()),
                    saved.value("train.tf32", false));
}

TrainConfig in_steps(TrainConfig config, std::int64_t steps_per_epoch) {
  const auto steps_in = [&](std::int64_t epochs) {
    return epochs > kMaxSteps / steps_per_epoch ? kMaxSteps : epochs * steps_per_epoch;
  };
  if (config.epochs) config.steps = std::min(config.steps, steps_in(*config.epochs));
  RunConfig& run = config.run;
  if (std::exchange(run.intervals_in_epochs, false)) {
    for (Integer* interval : {&run.log_every, &run.eval_every, &run.checkpoint_every, &run.keep_every})
      *interval = steps_in(*interval);
  }
  return config;
}

std::vector<std::string> changes_since(const Json& saved, TrainConfig config, const std::string& checkpoint) {
  keep_precision(config, saved);
  const std::vector<std::string> fixed = fixed_keys(saved, config);
  std::vector<std::string> changes;
  for (const auto& item : config.resolved.items()) {
    const std::string& key = item.key();
    // A key that the checkpoint lacks is newer than it, unless the user has just named it.
    if (!saved.contains(key) && !key.starts_with("optimizer.groups.") && key != "optimizer.kind") continue;
    const Json earlier = saved.value(key, key == "optimizer.kind" ? Json("adamw") : Json());
    // A folder's one split in 0.1.0 is now called "all". The loader's state tells if the rows are the same.
    if (earlier == item.value() || (key == "data.split" && item.value() == "all")) continue;
    const std::string before = to_text(earlier);
    std::string change = fmt::format("{} was {} and is now {}", key, before, to_text(item.value()));
    // A model's part may move, since its checksum is a key too.
    const bool may_move = key.starts_with("model.") && config.paths.contains(key);
    if (!may_move && std::ranges::any_of(fixed, [&](const std::string& name) {
          return key == name || key.starts_with(name + ".");
        })) {
      throw UsageError({.file = checkpoint}, "cannot resume: " + change,
                       fmt::format("set it back to {}, or start a new run with another run.dir", before));
    }
    changes.push_back(std::move(change));
  }
  return changes;
}

Json without_commands(Json resolved) {
  for (const char* key : {"run.on_evaluation", "run.on_finish", "run.on_stop", "run.on_failure"})
    resolved.erase(key);
  return resolved;
}

}  // namespace shardwave
