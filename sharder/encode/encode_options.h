#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "shardwave/dataio/dataset.h"
#include "shardwave/dataio/options/option.h"
#include "shardwave/sharder/launchers/share.h"
#include "shardwave/sharder/python/pretrained.h"

namespace shardwave {

struct SemanticOptions {
  /// Set one of these two: how many centroids to fit, or a .npy file of (clusters, width).
  std::optional<std::int64_t> clusters;
  std::filesystem::path centroids;
  /// Set at most one of these two. Without either, the features are MFCCs of the audio.
  std::optional<std::string> model;
  std::optional<std::string> column;
  std::optional<std::int64_t> layer;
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
  /// Each is a kind of column, or NAME=KIND. Empty: the usual one of each model.
  std::vector<std::string> columns;
  SemanticOptions semantic;
  /// Of latents and features.
  DType dtype = DType::kFloat16;
  /// Unset: that of the work which the output folder holds already. Without any, float32 on the CPU, and on a
  /// GPU the precision of our own codecs with TF32.
  std::optional<Arithmetic> arithmetic;
  std::uint64_t seed = 0;
  std::optional<double> chunk_seconds;
  std::optional<std::uint64_t> shard_rows;
  Share task;
  /// Unset: all CPUs.
  std::optional<int> threads;
  std::optional<std::int64_t> codebooks;
  std::vector<std::string> text_encoders;
  std::optional<std::string> text_column;
  std::optional<std::int64_t> text_tokens;
  /// Of pretrained models: "auto", "cpu" or "cuda".
  std::string device = "auto";
};

// The source, the share, the types and the rate are not among these.
OptionTable options_of(SemanticOptions& options);
OptionTable options_of(EncodeOptions& options);
/// Throws UsageError for options that make no sense together.
void check(EncodeOptions options);

/// The file in the output folder that holds the centroids of its semantic tokens.
inline constexpr const char* kCentroidsName = "centroids.npy";

/// Tokens are stored in 16 bits.
inline constexpr std::int64_t kMostClusters = 65'536;
inline constexpr std::int64_t kUsualTextTokens = 77;

/// A codec as `encode` uses it.
class RowCodec {
 public:
  virtual ~RowCodec() = default;

  virtual CodecForm form() const = 0;
  virtual Maker maker() const = 0;
  virtual Arithmetic usual_arithmetic() const { return {}; }
  /// As PretrainedCodec::encode, from the audio of `rows`.
  virtual std::vector<Array> encode(const Dataset& split, std::span<const std::uint64_t> rows,
                                    const Running& how) const = 0;
};

}  // namespace shardwave
