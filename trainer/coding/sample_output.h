#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "shardwave/dataio/core/progress.h"
#include "shardwave/sharder/python/model_name.h"

namespace at {
class Tensor;
}

namespace shardwave {

class Settings;
class TrainedCodec;
struct Artifact;

/// Turns what a recipe generates into Artifacts: arrays for an outside decoder, and sounds too with
/// the key `sample.codec`, or with the pretrained codec that encoded the data.
class SampleOutput {
 public:
  SampleOutput() = default;
  /// `codec_config` is that of ModelName.
  explicit SampleOutput(Settings& settings, std::string codec_config = {});

  /// The same, for data whose column records that codec.
  SampleOutput of(std::optional<Maker> recorded) const;
  /// Opens the decoder. Without one that the user has named, and unless `insists`, a fault is only a warning.
  void prepare(bool insists, const Observer& observer) const;

  // For RecipeConfig::check. They throw UsageError, with both values, if the codec cannot decode such data.
  void check_latents(std::int64_t width, std::optional<double> rate_hz) const;
  void check_codes(std::int64_t codebooks, std::int64_t vocabulary, std::optional<double> rate_hz) const;

  /// Appends `name`.npy and `name`.wav for each item of floating latents (batch, frames, width) or of int64
  /// codes (batch, frames, codebooks). `lengths` is int64 (batch), or undefined for all frames.
  void add(std::vector<Artifact>& artifacts, const std::string& name, const at::Tensor& values,
           const at::Tensor& lengths) const;

 private:
  TrainedCodec open_codec() const;

  ModelName codec_;
  std::optional<Maker> recorded_;
  bool finds_codec_ = false;
  /// Unset until prepare(). All copies share it, so that a run warns once.
  std::shared_ptr<std::optional<bool>> has_sound_ = std::make_shared<std::optional<bool>>();
};

}  // namespace shardwave
