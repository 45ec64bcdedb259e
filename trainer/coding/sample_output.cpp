#include "shardwave/trainer/coding/sample_output.h"

#include <fmt/core.h>

#include "shardwave/trainer/coding/shared_models.h"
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

void check_codec_rate(const TrainedCodec& codec, const std::filesystem::path& path,
                      std::optional<double> rate_hz) {
  if (!rate_hz) return;
  const double own = codec.frame_rate_hz();
  require(is_same_rate(own, *rate_hz), path,
          fmt::format("has {:g} frames a second, but the data has {:g}", own, *rate_hz));
}

}  // namespace

SampleOutput::SampleOutput(Settings& settings, std::string codec_config)
    : codec_(settings.model("sample.codec")), finds_codec_(!settings.is_cleared("sample.codec")) {
  codec_.config = std::move(codec_config);
}

SampleOutput SampleOutput::of(std::optional<Maker> recorded) const {
  SampleOutput same = *this;
  same.recorded_ = std::move(recorded);
  return same;
}

TrainedCodec SampleOutput::open_codec() const {
  const bool is_named = !codec_.empty();
  try {
    TrainedCodec codec = shared_codec(
        is_named ? codec_ : ModelName{recorded_.value().origin, false, codec_.config, codec_.key});
    if (recorded_) codec.require_to_decode(*recorded_);
    return codec;
  } catch (const Error& error) {
    throw UsageError(error.place(),
                     fmt::format("{} cannot be opened: {}", is_named ? "sample.codec" : "the data's codec",
                                 error.finding()),
                     error.remedy() + ", or add sample.codec= to get only .npy files");
  }
}

void SampleOutput::prepare(bool insists, const Observer& observer) const {
  if (has_sound_->has_value()) return;
  const bool wants_sound = !codec_.empty() || (finds_codec_ && recorded_ && !recorded_->origin.empty());
  try {
    if (wants_sound) open_codec();
    *has_sound_ = wants_sound;
  } catch (const UsageError& error) {
    if (insists || !codec_.empty()) throw;
    observer.warn(fmt::format("samples will be only .npy files: {}", error.what()));
    *has_sound_ = false;
  }
}

void SampleOutput::check_latents(std::int64_t width, std::optional<double> rate_hz) const {
  if (codec_.empty()) return;
  const TrainedCodec codec = open_codec();
  require(codec.latent_dim() == width, codec_.text,
          fmt::format("has latents of {} channels, but the model has {}", codec.latent_dim(), width));
  check_codec_rate(codec, codec_.text, rate_hz);
}

void SampleOutput::check_codes(std::int64_t codebooks, std::int64_t vocabulary,
                               std::optional<double> rate_hz) const {
  if (codec_.empty()) return;
  const TrainedCodec codec = open_codec();
  require(codec.codebooks() >= codebooks, codec_.text,
          fmt::format("has {} codebooks, but the model has {}", codec.codebooks(), codebooks));
  require(codec.codebook_size() == vocabulary, codec_.text,
          fmt::format("has {} codes in a codebook, but the model has {}", codec.codebook_size(), vocabulary));
  check_codec_rate(codec, codec_.text, rate_hz);
}

void SampleOutput::add(std::vector<Artifact>& artifacts, const std::string& name, const at::Tensor& values,
                       const at::Tensor& lengths) const {
  prepare(/*insists=*/false, {});
  const std::optional<TrainedCodec> codec = **has_sound_ ? std::optional(open_codec()) : std::nullopt;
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
