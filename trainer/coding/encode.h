#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "shardwave/dataio/options/option.h"
#include "shardwave/sharder/launchers/share.h"
#include "shardwave/trainer/coding/arithmetic.h"

namespace shardwave {

struct SemanticOptions {
  /// Set one of these two: how many centroids to fit, or a .npy file of (clusters, width).
  std::optional<std::int64_t> clusters;
  std::filesystem::path centroids;
  /// Unset: MFCCs of the audio.
  std::optional<std::string> column;
  std::optional<Rate> rate;
  /// How many vectors to fit on. Unset: 100 for each cluster, and at least 100,000.
  std::optional<std::int64_t> fit_frames;

  bool is_asked_for() const { return clusters || !centroids.empty(); }
};

/// docs/encoding.md explains each.
struct EncodeOptions {
  /// How to open the source. Its `split` is not used: all splits get the columns.
  OpenOptions source;
  /// At most one with each kind of bottleneck.
  std::vector<std::filesystem::path> codecs;
  /// Each is "vae", "mean", "std", "codec" or "semantic", or NAME=one of those. Empty: "vae" for a VAE,
  /// "codec" for a quantiser, and "semantic" if that is asked for.
  std::vector<std::string> columns;
  SemanticOptions semantic;
  /// Of latents.
  DType dtype = DType::kFloat16;
  /// Unset: that of the work which the output folder holds already. Without any, float32 on the CPU, and on a
  /// GPU the codecs' own precision with TF32.
  std::optional<Arithmetic> arithmetic;
  std::uint64_t seed = 0;
  std::optional<double> chunk_seconds;
  std::optional<std::uint64_t> shard_rows;
  Share task;
  /// Unset: as LibTorch has it.
  std::optional<int> threads;
};

// The source, the share, the types and the rate are not among these.
OptionTable options_of(SemanticOptions& options);
OptionTable options_of(EncodeOptions& options);

/// The file in the output folder that holds the centroids of its semantic tokens.
inline constexpr const char* kCentroidsName = "centroids.npy";

/// Writes into `out` an overlay on `source` with the new columns. After a kill or a fault, call it again.
/// Returns the parts that other tasks have yet to write.
std::uint64_t encode(const std::string& source, const std::filesystem::path& out,
                     const EncodeOptions& options);

}  // namespace shardwave
