#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "shardwave/dataio/arrays/array_file.h"
#include "shardwave/dataio/arrays/cast.h"
#include "shardwave/dataio/arrays/npy_writer.h"
#include "shardwave/dataio/core/checksum.h"
#include "shardwave/dataio/core/json.h"
#include "shardwave/sharder/encode/column_maker.h"
#include "shardwave/sharder/encode/frames.h"
#include "shardwave/sharder/encode/kmeans.h"
#include "shardwave/sharder/encode/semantic_features.h"

namespace shardwave {
namespace {

constexpr Rate kRateOverMfccs{25, 1};

Array read_centroids(const std::filesystem::path& file, std::int64_t width) {
  const Array stored = ArrayFile(open_file(file)).read();
  const Shape& shape = stored.shape();
  if (shape.size() != 2 || shape[0] < 1 || shape[0] > kMostClusters || !is_floating(stored.dtype()) ||
      !all_finite(stored)) {
    throw DataError(
        {.file = file}, "does not hold centroids",
        fmt::format("save finite floats of (clusters, width), at most {} of them", kMostClusters));
  }
  if (shape[1] != width) {
    throw UsageError({.file = file},
                     fmt::format("holds centroids of {} values, but the features have {}", shape[1], width),
                     fmt::format("pass the {} that they were fitted on", option("features")));
  }
  return cast(stored, DType::kFloat32);
}

class SemanticMaker final : public ColumnMaker {
 public:
  explicit SemanticMaker(const EncodeContext& context)
      : context_(context),
        options_(context.options.semantic),
        model_(open_model()),
        features_(features_in(context.splits.front())) {
    const auto form = [](const SemanticFeatures& features) {
      return std::pair(features.source().width, features.rate().value_or(Rate{}).hz());
    };
    for (const Dataset& split : context.splits) {
      if (form(features_in(split)) == form(features_)) continue;
      throw UsageError(
          {.file = split.source()},
          fmt::format("the features of the split '{}' have another width or rate", split.split()),
          "make them alike in all splits");
    }
    if (!options_.centroids.empty())
      centroids_ = read_centroids(options_.centroids, features_.source().width);
  }

  std::string usual_kind() const override { return options_.is_asked_for() ? "semantic" : "features"; }
  std::string input() const override { return options_.column.value_or("audio"); }

  NewColumn describe(const std::string& kind) const override {
    const std::string computed = model_ ? context_.running.arithmetic.suffix() : "";
    if (kind == "features") {
      return {.made_by =
                  fmt::format("{} features from {}{}", name_of(context_.options.dtype), origin(), computed),
              .rate = features_.source().rate};
    }
    const std::string made_by =
        options_.clusters
            ? fmt::format("{} centroids over {}, fitted on up to {} frames with seed {}", *options_.clusters,
                          origin(), fit_frames(), context_.options.seed)
            : fmt::format("centroids {} over {}", to_hex(checksum(centroids_->bytes())), origin());
    return {.made_by = made_by + computed, .rate = features_.rate()};
  }

  Values make(const Dataset& split, std::span<const std::uint64_t> rows,
              const std::vector<std::string>& kinds) const override {
    Values values;
    for (std::size_t i = 0; const Array& frames : features_.source().read(split, rows)) {
      for (const std::string& kind : kinds) {
        values[kind].push_back(
            kind == "features"
                ? context_.as_stored(frames, split, rows[i])
                : cast(nearest_centroids(features_.of_frames(frames), centroids_.value()), DType::kUInt16));
      }
      ++i;
    }
    return values;
  }

  std::optional<SharedFile> shared_file() override {
    if (!options_.is_asked_for()) return std::nullopt;
    const auto make = [this] {
      const Array centroids = options_.clusters ? fit() : centroids_.value();
      return npy_header(centroids.dtype(), centroids.shape()) + std::string(text_of(centroids.bytes()));
    };
    const auto use = [this](const std::filesystem::path& file) {
      centroids_ = read_centroids(file, features_.source().width);
    };
    return SharedFile{.name = kCentroidsName, .make = make, .use = use};
  }

 private:
  std::optional<FeatureModel> open_model() const {
    if (!options_.model) return std::nullopt;
    return FeatureModel({.text = *options_.model}, options_.layer);
  }

  std::vector<Array> frames_of_model(const Dataset& split, std::span<const std::uint64_t> rows) const {
    std::vector<Array> frames = over_clips(
        split, rows, model_->sample_rate_hz(), 1,
        [&](std::vector<Array> clips) { return model_->encode(std::move(clips), context_.running); });
    for (std::size_t i = 0; i < rows.size(); ++i) {
      if (all_finite(frames.at(i))) continue;
      throw DataError({.file = split.source(), .row = rows[i]}, "its features are not finite",
                      "check the audio and the model's weights, or pass " + option("precision", "float32"));
    }
    return frames;
  }

  SemanticFeatures features_in(const Dataset& split) const {
    if (model_) {
      return {{model_->width(), model_->rate(), std::bind_front(&SemanticMaker::frames_of_model, this)},
              options_.rate};
    }
    if (!options_.column) return {mfcc_frames(), options_.rate.value_or(kRateOverMfccs)};
    const FrameSource source = column_frames(split, *options_.column);
    if (options_.rate && !source.rate) {
      throw UsageError({.file = split.source()}, fmt::format("the column '{}' has no rate", *options_.column),
                       "give it one in a dataset.json, or leave out " + option("semantic_rate"));
    }
    return {source, options_.rate};
  }

  std::string origin() const {
    if (!model_) return options_.column ? fmt::format("'{}'", *options_.column) : "MFCCs";
    return fmt::format("{} {}", options_.layer ? fmt::format("layer {}", *options_.layer) : "the output",
                       context_.phrase_for(model_->maker(), kFeatureModelRole));
  }

  std::int64_t fit_frames() const {
    return options_.fit_frames.value_or(std::max<std::int64_t>(100'000, 100 * *options_.clusters));
  }

  Array fit() const {
    const RandomKey key = RandomKey(context_.options.seed).with("centroids");
    const Observer& observer = context_.options.source.observer;
    const Array points = features_.sample(context_.training_set(), fit_frames(), key, observer);
    if (points.shape()[0] < *options_.clusters) {
      throw UsageError({.file = context_.training_set().source()},
                       fmt::format("gives {} frames for {} clusters", points.shape()[0], *options_.clusters),
                       fmt::format("lower {}, or use more data", option("semantic")));
    }
    return fit_centroids(points, *options_.clusters, key, observer);
  }

  const EncodeContext& context_;
  const SemanticOptions& options_;
  std::optional<FeatureModel> model_;
  SemanticFeatures features_;
  std::optional<Array> centroids_;
};

}  // namespace

std::unique_ptr<ColumnMaker> semantic_maker(const EncodeContext& context) {
  return std::make_unique<SemanticMaker>(context);
}

}  // namespace shardwave
