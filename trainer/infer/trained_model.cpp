#include "shardwave/trainer/infer/trained_model.h"

#include <fmt/core.h>

#include <algorithm>

#include "shardwave/dataio/core/human.h"
#include "shardwave/trainer/checkpoint/ema_snapshots.h"
#include "shardwave/trainer/config/settings.h"
#include "shardwave/trainer/data/crop_format.h"
#include "shardwave/trainer/data/held_out.h"
#include "shardwave/trainer/device/device.h"
#include "shardwave/trainer/nn/stored.h"
#include "shardwave/trainer/optim/ema.h"
#include "shardwave/trainer/step/computing.h"
#include "shardwave/trainer/step/weights.h"

namespace shardwave {
namespace {

namespace stdfs = std::filesystem;

constexpr const char* kFormat = "shardwave-model";
constexpr int kVersion = 1;
constexpr const char* kMetadataKey = "shardwave";

void read_posthoc_ema(const Checkpoint& checkpoint, const EmaConfig& ema, double width, const Phase& phase) {
  if (!(width >= kNarrowestEma && width <= kWidestEma))
    throw UsageError({}, fmt::format("no EMA has the width {}", width),
                     fmt::format("choose from {} to {}", kNarrowestEma, kWidestEma));
  const auto group_of = [&](std::size_t average) { return phase.name + "-" + ema.groups().at(average); };
  const std::int64_t updates =
      checkpoint.state.at("learner").at("ema_updates").get<std::int64_t>() / ema.every * ema.every;
  const auto tracked = std::ranges::find(ema.widths, width);
  if (tracked != ema.widths.end() || updates == 0) {
    checkpoint.open(group_of(updates == 0 ? 0 : static_cast<std::size_t>(tracked - ema.widths.begin())))
        .fill(arrays_of(*phase.parameters));
    return;
  }
  const auto profile = [](std::int64_t until, double of_width) {
    return EmaProfile{static_cast<double>(until), exponent_of_width(of_width)};
  };
  std::vector<StoredAverage> stored;
  for (const EmaSnapshot& snapshot : ema_snapshots_of(checkpoint)) {
    if (snapshot.updates < updates)
      stored.push_back({{snapshot.file}, profile(snapshot.updates, ema.widths.at(snapshot.average))});
  }
  // The checkpoint's own averages are the last snapshot, wherever the run ended.
  for (std::size_t i = 0; i < ema.widths.size(); ++i)
    stored.push_back({checkpoint.files_of(group_of(i)), profile(updates, ema.widths[i])});
  synthesize_ema(stored, profile(updates, width), *phase.parameters);
}

std::string checksum_of(const NamedArrays& arrays) {
  RunningChecksum sum;
  for (const auto& [name, array] : arrays) sum.add(array.bytes());
  return to_hex(sum.value());
}

/// For a checkpoint from before they recorded it.
CropFormat crops_in_loader_state(const TrainConfig& config, const Json& loader_state) {
  const Json& audio = loader_state.at("settings");
  return {.sample_rate_hz = audio.value("sample_rate", 0),
          .channels = audio.value("channels", 0),
          .frames = std::llround(config.loader.seconds.value_or(0) * audio.value("sample_rate", 0)),
          .seconds = config.loader.seconds};
}

}  // namespace

TrainedModel::TrainedModel(const stdfs::path& path, const ModelOptions& options) : source_(path) {
  if (options.ema_width && options.weights == Weights::kLive)
    throw UsageError({}, "the live weights have no EMA width", "ask for one of the two");
  computing([&] {
    const at::NoGradGuard no_grad;
    std::error_code unreadable;
    if (stdfs::is_regular_file(path, unreadable)) {
      open_export(options);
    } else {
      open_checkpoint(options);
    }
  });
}

TrainedModel::TrainedModel(stdfs::path checkpoint, TrainConfig config, const Observer& observer)
    : source_(std::move(checkpoint)), config_(std::move(config)) {
  computing([&] { open_checkpoint({.observer = observer}); });
}

void TrainedModel::build(const Json& description, const ModelOptions& options) {
  started_in_ = description.value("started_in", "");
  if (!config_.recipe) {
    Json stored = description.at("config");
    if (!options.makes_samples && stored.contains("sample.codec")) stored["sample.codec"] = nullptr;
    if (stored.value("device", "") == "cuda")
      stored["train.gpu_precision"] = stored.value("train.precision", "float32");
    // A model of 0.1.0 is scored on the rows that it was trained beside.
    const auto names_source = [](const std::string& setting) { return setting.starts_with("data.source"); };
    if (!stored.contains("data.old_reading") && std::ranges::none_of(options.overrides, names_source))
      stored["data.old_reading"] = true;
    stored.erase("device");  // That of the machine that trained it.
    config_ = stored_train_config(stored, source_, started_in_, options.overrides);
  }
  crops_ = description.contains("crops") ? crop_format_from(description["crops"])
                                         : crops_in_loader_state(config_, description.at("loader"));
  const LoaderOptions& loader = config_.loader;
  if (crops_.sample_rate_hz > 0 &&
      (loader.sample_rate.value_or(crops_.sample_rate_hz) != crops_.sample_rate_hz ||
       loader.channels.value_or(crops_.channels) != crops_.channels)) {
    throw UsageError({.file = source_},
                     fmt::format("the model is for {} at {} Hz", counted(crops_.channels, "channel"),
                                 crops_.sample_rate_hz),
                     "leave out data.sample_rate and data.channels; the data is converted");
  }
  recipe_ = config_.recipe->build(crops_);
  for (const Phase& phase : recipe_->phases()) phase.parameters->set_trainable(false);
}

void TrainedModel::open_export(const ModelOptions& options) {
  if (!is_safetensors(source_) || !SafetensorsFile(source_).metadata().contains(kMetadataKey)) {
    throw UsageError({.file = source_}, "holds no config, so it is not from `shardwave export`",
                     "name a run or a checkpoint's folder; or train from these weights with train.init_from");
  }
  const WeightsFile file = read_weights(source_);
  const Json description = parse_json(file.metadata.at(kMetadataKey), source_);
  check_format(description, kFormat, kVersion, source_);
  NamedArrays arrays;
  for (const auto& [name, tensor] : file.tensors) arrays.emplace(name, array_of(tensor));
  if (description.value("xxh3", Json()) != checksum_of(arrays))
    throw DataError({.file = source_}, "its tensors fail their checksum",
                    "copy or export it again; weights that you changed load with train.init_from");
  try {
    step_ = description.at("step");
    weights_ = description.at("weights") == "ema" ? Weights::kEma : Weights::kLive;
    build(description, options);
  } catch (const Json::exception&) {
    throw DataError({.file = source_}, "its description of the model is damaged", "export it again");
  }
  if (options.ema_width || options.weights.value_or(weights_) != weights_)
    throw UsageError({.file = source_}, "an export holds one set of weights, and not those", "name its run");
  const std::vector<Phase> phases = recipe_->phases();
  has_all_phases_ = phases.size() == 1;
  for (std::size_t i = 0; i + 1 < phases.size(); ++i) phases[i].parameters->initialize(RandomKey(0));
  require_all(load_weights(file, *phases.back().parameters), source_, "leave the model's keys as they were");
}

void TrainedModel::open_checkpoint(const ModelOptions& options) {
  const Checkpoint checkpoint = find_checkpoint(source_, options.observer);
  source_ = checkpoint.folder;
  step_ = checkpoint.step;
  build(checkpoint.state, options);
  // As it was in training, whatever the overrides say. The other keys may name files that have moved.
  Settings trained(source_, config_entries_of(checkpoint.state.at("config"), source_, {}));
  const EmaConfig ema = read_ema(trained);
  weights_ = options.weights.value_or(
      ema.kind != EmaConfig::Kind::kNone || options.ema_width ? Weights::kEma : Weights::kLive);
  if (weights_ == Weights::kEma &&
      (options.ema_width ? ema.kind != EmaConfig::Kind::kPosthoc : ema.kind == EmaConfig::Kind::kNone)) {
    throw UsageError({.file = source_},
                     options.ema_width ? "the run kept no post-hoc EMA" : "the run kept no EMA",
                     "use the weights that it has; ema.kind chooses them before training");
  }
  const std::vector<Phase> phases = recipe_->phases();
  for (const Phase& phase : phases) {
    if (weights_ == Weights::kLive || &phase != &phases.back()) {
      checkpoint.open(phase.name).fill(arrays_of(*phase.parameters));
    } else if (ema.kind == EmaConfig::Kind::kPosthoc) {
      read_posthoc_ema(checkpoint, ema, options.ema_width.value_or(config_.ema.output_width), phase);
    } else {
      checkpoint.open(phase.name + "-" + ema.groups().front()).fill(arrays_of(*phase.parameters));
    }
  }
}

void TrainedModel::take_threads(int default_threads) const { configure_libtorch(config_, default_threads); }

void TrainedModel::take_device() const {
  computing([&] {
    for (const Phase& phase : recipe_->phases()) {
      for (const Parameters::Entry& entry : phase.parameters->all()) move_to_device(entry.tensor);
    }
  });
}

void TrainedModel::protect_in(OutputGuard& guard) const {
  if (!is_checkpoint(source_)) guard.protect(source_);  // save() keeps out of all checkpoints.
  for (const auto& [key, path] : config_.paths) {
    if (!path.empty() && key != "run.dir" && key != "data.cache_dir") guard.protect(path);
  }
  for (const RunSource& source : config_.sources) {
    guard.protect(source.spec.path, source.spec.open.split, [this, &source](const std::string& split) {
      return open_split(config_, source, split, {}).opened.dataset;
    });
  }
}

ExportSummary TrainedModel::save(const stdfs::path& file, bool weight_norm, const OutputGuard* guard) const {
  if (is_checkpoint(stdfs::absolute(file).parent_path()))
    throw UsageError({.file = file}, "lies in a checkpoint", "write the export elsewhere");
  if (guard != nullptr) guard->check(file, kFormat);
  return computing([&] {
    NamedArrays arrays = arrays_of(*recipe_->phases().back().parameters);
    if (!weight_norm) arrays = without_weight_norm(std::move(arrays));
    // An export is made to be passed on, so it leaves out what concerns one machine.
    Json config = without_commands(config_.resolved);
    for (const char* key : {"data.cache_dir", "data.cache_limit", "data.bad_row_log", "data.threads",
                            "train.threads", "device"})
      config.erase(key);
    const Json description{{"format", kFormat},
                           {"version", kVersion},
                           {"step", step_},
                           {"weights", weights_ == Weights::kEma ? "ema" : "live"},
                           {"config", config},
                           {"crops", to_json(crops_)},
                           {"started_in", started_in_},
                           {"xxh3", checksum_of(arrays)}};
    const FileDigest digest =
        publish_safetensors(real_file_system(), file, arrays, {{kMetadataKey, to_text(description)}});
    return ExportSummary{.tensors = std::ssize(arrays), .bytes = digest.bytes};
  });
}

}  // namespace shardwave
