#include "shardwave/trainer/metrics/wandb.h"

#include <fmt/core.h>

#include <algorithm>
#include <random>

#include "shardwave/dataio/audio/samples/wav_writer.h"
#include "shardwave/dataio/core/text.h"
#include "shardwave/dataio/io/file_system.h"
#include "shardwave/dataio/stores/stores.h"

namespace shardwave {
namespace {

constexpr const char* kWandbFormat = "shardwave-wandb";
constexpr int kWandbVersion = 1;

/// It is saved before the client hears of it, so that no kill leaves a run that the folder does not know.
std::string wandb_id_of(const RunConfig& run) {
  const std::filesystem::path file = run.dir / "wandb.json";
  if (!run.wandb.id && stamp_of(file)) {
    const Json saved = parse_json(read_text_file(file), file);
    check_format(saved, kWandbFormat, kWandbVersion, file);
    return saved.value("id", "");
  }
  std::random_device entropy;
  std::string id = run.wandb.id.value_or(to_hex(std::uniform_int_distribution<std::uint64_t>()(entropy)));
  write_atomically(
      real_file_system(), file,
      bytes_of(to_text({{"format", kWandbFormat}, {"version", kWandbVersion}, {"id", id}}) + "\n"));
  return id;
}

PythonCall wandb_call(const char* function, Json values, std::vector<Array> arrays = {}) {
  return {.function = fmt::format("weights_and_biases.{}", function),
          .values = std::move(values),
          .arrays = std::move(arrays),
          .subject = "Weights & Biases",
          .patience = std::chrono::seconds(180)};
}

}  // namespace

Wandb::Wandb(const TrainConfig& config, const std::filesystem::path& metrics_file, const Observer& observer)
    : observer_(observer) {
  const WandbConfig& wandb = config.run.wandb;
  const std::filesystem::path folder = std::filesystem::canonical(config.run.dir);
  Json values{{"config", nest_sections(without_commands(config.resolved))},
              {"metrics_file", metrics_file.native()},
              {"project", wandb.project.value()},
              {"name", wandb.name.value_or(folder.filename())}};
  values["id"] = wandb_id_of(config.run);
  if (wandb.entity) values["entity"] = *wandb.entity;
  if (text_from_environment("WANDB_DIR").empty()) values["dir"] = folder.native();
  try {
    python_.call(wandb_call("start", std::move(values)));
  } catch (const IoError& error) {
    give_up(error);
  }
}

// NOLINTNEXTLINE(bugprone-exception-escape): send() catches what a call throws.
Wandb::~Wandb() { finish(1); }

void Wandb::give_up(const Error& error) {
  is_open_ = false;
  observer_.warn(
      fmt::format("Weights & Biases: {}; this job goes on without it, and the next one sends its metrics",
                  error.finding()));
}

void Wandb::send(const char* function, Json values, std::vector<Array> arrays) {
  try {
    if (is_open_) python_.call(wandb_call(function, std::move(values), std::move(arrays)));
  } catch (const Error& error) {
    give_up(error);
  }
}

void Wandb::add_line(const Json& line) { send("log", {{"line", line}}); }

void Wandb::add_sound(std::int64_t step, const std::string& name, const Array& sound, int sample_rate_hz) {
  const Planar samples{sound.values<float>().data(), static_cast<int>(sound.shape()[0]), sound.shape()[1]};
  const std::string wav = encode_wav(samples, sample_rate_hz, unclipped_encoding(samples));
  const Array bytes(DType::kUInt8, {std::ssize(wav)});
  std::ranges::copy(bytes_of(wav), bytes.bytes().begin());
  send("log_sound", {{"step", step}, {"name", name}}, {bytes});
}

void Wandb::finish(int exit_code) {
  send("finish", {{"exit_code", exit_code}});
  is_open_ = false;
}

}  // namespace shardwave
