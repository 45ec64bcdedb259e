#pragma once

#include <filesystem>
#include <optional>

#include "shardwave/trainer/config/train_config.h"
#include "shardwave/trainer/run/checkpoints.h"

namespace shardwave {

/// The folder of one run. Nothing is written before claim().
class RunFolder {
 public:
  /// Throws unless `config.run.dir` is a run folder, is empty or can be created. Both arguments outlive this
  /// object.
  RunFolder(FileSystem& fs, const TrainConfig& config);

  /// Throws IoError if another job holds the folder.
  void check_free() const;
  /// Creates the folder and locks it for as long as this object lives.
  void claim();

  /// The checkpoint to go on from, if any. Throws UsageError if the config does not fit it.
  std::optional<Checkpoint> resume_point(const Observer& observer) const;
  void write_config() const;
  /// Each sound is float32 (channels, frames), and replaces samples/<number>-<name>.wav.
  void write_samples(std::int64_t number, const NamedArrays& sounds, int sample_rate_hz) const;

  const Checkpoints& checkpoints() const { return checkpoints_; }
  std::filesystem::path metrics_path() const { return config_.run.dir / "metrics.jsonl"; }
  std::vector<std::filesystem::path> sample_paths() const;

 private:
  std::filesystem::path samples_folder() const { return config_.run.dir / "samples"; }

  FileSystem& fs_;
  const TrainConfig& config_;
  Checkpoints checkpoints_;
  std::optional<File> lock_;
};

}  // namespace shardwave
