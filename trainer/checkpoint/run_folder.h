#pragma once

#include <filesystem>
#include <memory>
#include <optional>
#include <set>

#include "shardwave/dataio/io/busy_marker.h"
#include "shardwave/trainer/checkpoint/checkpoints.h"
#include "shardwave/trainer/config/train_config.h"

namespace shardwave {

/// `folder`, or the nearest above it that exists. Throws, naming the config `key`, unless that can be
/// written.
std::filesystem::path nearest_folder(const std::filesystem::path& folder, const char* key);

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

  /// The checkpoint to go on from: the run's newest, else the one to fork from, if any. Throws UsageError if
  /// the config does not fit it.
  std::optional<Checkpoint> resume_point(const Observer& observer) const;
  /// Whether it comes from `train.fork_from`.
  bool is_foreign(const Checkpoint& checkpoint) const;
  /// Takes over the metrics and EMA snapshots that lead up to another run's checkpoint, and returns the list
  /// of the latter.
  Json inherit_from(const Checkpoint& checkpoint, const Observer& observer) const;
  void write_config() const;

  /// Points the links `last` and `best` at their checkpoints, and deletes those no longer wanted.
  void tidy(std::int64_t last, std::optional<std::int64_t> best, const std::set<std::int64_t>& kept) const;
  /// Only points the link `last`.
  void link_last(std::int64_t step) const { link("last", step); }
  /// Before training goes on from `step`: sets aside or deletes all that came after it.
  void rewind(std::int64_t step, const Json& ema_snapshots, std::optional<std::int64_t> best) const;

  const Checkpoints& checkpoints() const { return checkpoints_; }
  std::filesystem::path metrics_path() const { return config_.run.dir / "metrics.jsonl"; }
  std::vector<std::filesystem::path> sample_paths() const;
  std::filesystem::path samples_folder() const { return config_.run.dir / "samples"; }

 private:
  void link(const char* name, std::optional<std::int64_t> step) const;

  FileSystem& fs_;
  const TrainConfig& config_;
  Checkpoints checkpoints_;
  std::optional<File> lock_;
  /// For file systems whose locks do not reach other nodes.
  std::unique_ptr<BusyMarker> busy_;
};

}  // namespace shardwave
