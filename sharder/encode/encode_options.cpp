#include "shardwave/sharder/encode/encode_options.h"

#include <fmt/core.h>

#include "shardwave/dataio/core/error.h"
#include "shardwave/dataio/core/json.h"
#include "shardwave/dataio/options/given_options.h"

namespace shardwave {

OptionTable options_of(SemanticOptions& options) {
  return {{options.clusters, "semantic", "Fit so many centroids by k-means", {2, kMostClusters}},
          {options.centroids, "centroids", "Or use these, such as an earlier OUT/centroids.npy"},
          {options.model, "feature_model",
           "Cluster the frames of wav2vec2, HuBERT or Whisper; alone, store them"},
          {options.layer,
           "feature_layer",
           "Of that model, with 0 for their input (default: its output)",
           {0, 1000}},
          {options.column, "features", "Or cluster this column (default: MFCCs of the audio)"},
          {options.fit_frames, "fit_frames", "Fit on so many (default: 100 a cluster, at least 100000)"}};
}

OptionTable options_of(EncodeOptions& options) {
  constexpr int kMostThreads = 4096;
  return {{options.codecs,
           "codec",
           "A run, checkpoint or export, or a pretrained one such as hf://kyutai/mimi; one VAE, one RVQ",
           {.is_repeated = true}},
          {options.codebooks, "codebooks", "Keep the first so many (default: all)", {.least = 1}},
          {options.text_encoders,
           "text_encoder",
           "T5 or CLAP, such as hf://google-t5/t5-small; one of each",
           {.is_repeated = true}},
          {options.text_column, "text_column", "The text that it reads (default: text)"},
          {options.text_tokens, "text_tokens", "Pad or cut each text to so many (default: 77)", {1, 65'536}},
          {options.columns, "columns",
           "Of vae, mean, std, codec, semantic, features, text_features and text_features_c, or NAME=one"},
          {options.seed, "seed", "For the draws in vae, and for k-means"},
          {options.chunk_seconds, "chunk_seconds", "Encode so much at a time (default: 10)"},
          {options.shard_rows, "shard_rows", "Rows in a part, the unit of resuming and sharing"},
          {options.threads, "threads", "Of each rank (default: its share of the CPUs)", {1, kMostThreads}}};
}

void check(EncodeOptions options) {
  const auto table_of = [](EncodeOptions& some) { return options_of(some) + options_of(some.semantic); };
  EncodeOptions defaults;
  const GivenOptions given(table_of(options), to_json(table_of(defaults)));
  given.one_at_most({"semantic", "centroids"});
  given.one_at_most({"features", "feature_model"});
  if (options.dtype != DType::kFloat16 && options.dtype != DType::kFloat32)
    throw UsageError({}, fmt::format("{} cannot be {}", option("dtype"), name_of(options.dtype)),
                     "use float16 or float32");
  if (options.chunk_seconds && !(*options.chunk_seconds > 0))
    throw UsageError({}, fmt::format("a chunk cannot last {} s", *options.chunk_seconds),
                     "choose a length above 0");
  const SemanticOptions& semantic = options.semantic;
  if (semantic.fit_frames && (!semantic.clusters || semantic.fit_frames < semantic.clusters))
    throw UsageError({}, fmt::format("{} needs {} K", option("fit_frames"), option("semantic")),
                     "give at least as many frames as clusters");
  if (!semantic.is_asked_for() && (semantic.column || semantic.rate))
    throw UsageError(
        {}, fmt::format("{} and {} are for semantic tokens", option("features"), option("semantic_rate")),
        fmt::format("add {} K", option("semantic")));
  given.needs("feature_layer", {"feature_model"});
  given.needs("text_column", {"text_encoder"});
  given.needs("text_tokens", {"text_encoder"});
}

}  // namespace shardwave
