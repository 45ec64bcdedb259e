#include "shardwave/trainer/coding/sample_output.h"

#include <fmt/core.h>

#include "shardwave/trainer/coding/shared_codecs.h"
#include "shardwave/trainer/coding/trained_codec.h"
#include "shardwave/trainer/config/settings.h"
#include "shardwave/trainer/recipes/recipe.h"
#include "shardwave/trainer/recipes/shared/column_checks.h"

namespace shardwave {
namespace {

void require(bool holds, const std::filesystem::path& codec, const std::string& finding) {
  if (!holds) {
    throw UsageError({.file = codec}, "sample.codec " + finding,
                     "name the codec that encoded the data, or leave the key out to get only .npy files");
  }
}

TrainedCodec open_codec(const std::filesystem::path& path) {
  try {
    return shared_codec(path);
  } catch (const Error& error) {
    throw UsageError(
        error.place(), "sample.codec cannot be opened: " + error.finding(),
        "set it to a codec's run, checkpoint or export, or add sample.codec= to get only .npy files");
  }
}

void check_codec_rate(const TrainedCodec& codec, const std::filesystem::path& path,
                      std::optional<double> rate_hz) {
  if (!rate_hz) return;
  const double own = codec.frame_rate_hz();
  require(is_same_rate(own, *rate_hz), path,
          fmt::format("has {:g} frames a second, but the data has {:g}", own, *rate_hz));
}

}  // namespace

SampleOutput::SampleOutput(Settings& settings) : codec_(settings.path("sample.codec")) {}

void SampleOutput::check_latents(std::int64_t width, std::optional<double> rate_hz) const {
  if (!has_codec()) return;
  const TrainedCodec codec = open_codec(codec_);
  require(codec.latent_dim() == width, codec_,
          fmt::format("has latents of {} channels, but the model has {}", codec.latent_dim(), width));
  check_codec_rate(codec, codec_, rate_hz);
}

void SampleOutput::check_codes(std::int64_t codebooks, std::int64_t vocabulary,
                               std::optional<double> rate_hz) const {
  if (!has_codec()) return;
  const TrainedCodec codec = open_codec(codec_);
  require(codec.codebooks() >= codebooks, codec_,
          fmt::format("has {} codebooks, but the model has {}", codec.codebooks(), codebooks));
  require(codec.codebook_size() == vocabulary, codec_,
          fmt::format("has {} codes in a codebook, but the model has {}", codec.codebook_size(), vocabulary));
  check_codec_rate(codec, codec_, rate_hz);
}

void SampleOutput::add(std::vector<Artifact>& artifacts, const std::string& name, const at::Tensor& values,
                       const at::Tensor& lengths) const {
  const std::optional<TrainedCodec> codec = has_codec() ? std::optional(open_codec(codec_)) : std::nullopt;
  const bool are_codes = !values.is_floating_point();
  for (std::int64_t item = 0; item < values.size(0); ++item) {
    const std::int64_t frames = lengths.defined() ? lengths[item].item<std::int64_t>() : values.size(1);
    const at::Tensor row =
        values[item].slice(0, 0, frames).to(at::kCPU, are_codes ? at::kLong : at::kFloat).contiguous();
    artifacts.push_back({.item = item, .name = name, .kind = Artifact::Kind::kArray, .values = row});
    if (!codec || frames == 0) continue;
    const at::Tensor time_last = row.t().unsqueeze(0);
    artifacts.push_back({.item = item,
                         .name = name,
                         .values = (are_codes ? codec->decode_codes(time_last) : codec->decode(time_last))[0],
                         .sample_rate_hz = codec->sample_rate_hz()});
  }
}

}  // namespace shardwave
