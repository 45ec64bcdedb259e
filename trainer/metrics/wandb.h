#pragma once

#include <cstdint>
#include <filesystem>
#include <string>

#include "shardwave/dataio/core/progress.h"
#include "shardwave/sharder/python/python_process.h"
#include "shardwave/trainer/config/train_config.h"

namespace shardwave {

/// A run in Weights & Biases, through its Python client. All jobs in one run folder continue the same one. If
/// the client fails, there is a warning, and training goes on without it.
class Wandb {
 public:
  /// Sends the config, and what `metrics_file` has and that run lacks. Throws UsageError if the client is not
  /// installed or has no key. `observer` outlives this object.
  Wandb(const TrainConfig& config, const std::filesystem::path& metrics_file, const Observer& observer);
  Wandb(const Wandb&) = delete;
  Wandb& operator=(const Wandb&) = delete;
  /// Without finish(), the run counts as failed.
  ~Wandb();

  void add_line(const Json& line);
  /// `sound` is float32 (channels, frames).
  void add_sound(std::int64_t step, const std::string& name, const Array& sound, int sample_rate_hz);
  void finish(int exit_code = 0);

 private:
  void send(const char* function, Json values, std::vector<Array> arrays = {});
  void give_up(const Error& error);

  const Observer& observer_;
  PythonProcess python_;
  bool is_open_ = true;
};

}  // namespace shardwave
