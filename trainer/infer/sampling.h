#pragma once

#include <cstdint>
#include <filesystem>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "shardwave/sharder/output_guard.h"
#include "shardwave/trainer/data/held_out.h"
#include "shardwave/trainer/metrics/running_means.h"

namespace shardwave {

class Team;

struct SamplingJob {
  std::filesystem::path folder;
  /// Null for a folder of the run's own.
  const OutputGuard* guard = nullptr;
  /// Unset: one for each row of `data`.
  std::optional<std::int64_t> count;
  std::uint64_t seed = 0;
  /// Null with a prompt. A recipe that needs no rows only counts them.
  const HeldOut* data = nullptr;
  std::optional<std::string> prompt;
  /// If set, all its ranks make the call and share the batches. Only rank 0 writes, and gets a result.
  const Team* team = nullptr;
  Observer observer;
  /// Hears each sound, float32 (channels, frames), with the stem of its file and its rate.
  std::function<void(const std::string&, const Array&, int)> listener;
  /// Otherwise a fault of the codec that the data names costs only the sounds, and not a run.
  bool insists_on_sound = false;
};

struct Samples {
  std::int64_t count = 0;
  std::vector<std::filesystem::path> files;
  Metrics scores;
};

/// Writes a recipe's samples, and samples.jsonl, which tells each one's row, texts and files. A sample
/// depends on the seed and its number, and not on the batch size. Nor does it depend on the ranks.
Samples make_samples(const Recipe& recipe, const TrainConfig& config, const CropFormat& crops,
                     const SamplingJob& job);

}  // namespace shardwave
