#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>
#include <vector>

namespace at {
class Tensor;
}

namespace shardwave {

class Settings;
struct Artifact;

/// Turns what a recipe generates into Artifacts: arrays for an outside decoder, and with the key
/// `sample.codec` sounds too.
class SampleOutput {
 public:
  SampleOutput() = default;
  explicit SampleOutput(Settings& settings);

  bool has_codec() const { return !codec_.empty(); }

  // For RecipeConfig::check. They throw UsageError, with both values, if the codec cannot decode such data.
  void check_latents(std::int64_t width, std::optional<double> rate_hz) const;
  void check_codes(std::int64_t codebooks, std::int64_t vocabulary, std::optional<double> rate_hz) const;

  /// Appends `name`.npy and `name`.wav for each item of floating latents (batch, frames, width) or of int64
  /// codes (batch, frames, codebooks). `lengths` is int64 (batch), or undefined for all frames.
  void add(std::vector<Artifact>& artifacts, const std::string& name, const at::Tensor& values,
           const at::Tensor& lengths) const;

 private:
  std::filesystem::path codec_;
};

}  // namespace shardwave
