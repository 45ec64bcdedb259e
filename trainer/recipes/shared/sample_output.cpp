#include "shardwave/trainer/recipes/shared/sample_output.h"

#include "shardwave/trainer/recipes/recipe.h"

// No codec can be opened yet, so `sample.codec` is not a key and there is nothing to check.
namespace shardwave {

SampleOutput::SampleOutput(Settings& /*settings*/) {}

void SampleOutput::check_latents(std::int64_t /*width*/, std::optional<double> /*rate_hz*/) const {}

void SampleOutput::check_codes(std::int64_t /*codebooks*/, std::int64_t /*vocabulary*/,
                               std::optional<double> /*rate_hz*/) const {}

void SampleOutput::add(std::vector<Artifact>& artifacts, const std::string& name, const at::Tensor& values,
                       const at::Tensor& lengths) const {
  const bool are_codes = !values.is_floating_point();
  for (std::int64_t item = 0; item < values.size(0); ++item) {
    const std::int64_t frames = lengths.defined() ? lengths[item].item<std::int64_t>() : values.size(1);
    const at::Tensor row =
        values[item].slice(0, 0, frames).to(at::kCPU, are_codes ? at::kLong : at::kFloat).contiguous();
    artifacts.push_back({.item = item, .name = name, .kind = Artifact::Kind::kArray, .values = row});
  }
}

}  // namespace shardwave
