#include <cmath>

#include "shardwave/trainer/nn/arrays.h"
#include "shardwave/trainer/recipes/shared/denoising.h"
#include "shardwave/trainer/recipes/waveform_diffusion/gaussian_diffusion.h"
#include "shardwave/trainer/recipes/waveform_diffusion/waveform_transformer.h"

namespace shardwave {
namespace {

using Normalize = WaveformDiffusionConfig::Normalize;

/// For the sounds of data without a rate.
constexpr int kUsualRateHz = 8000;

/// 0 unless it is known, and whole.
int rate_hz_of(const CropFormat& crops, const std::string& column) {
  if (crops.sample_rate_hz > 0) return crops.sample_rate_hz;
  const double rate_hz = crops.columns.at(column).rate_hz.value_or(0);
  return rate_hz == std::floor(rate_hz) ? static_cast<int>(rate_hz) : 0;
}

/// Padding, which starts at `lengths`, stays zero and does not count. So does an item that is silent.
at::Tensor normalized(const at::Tensor& waveforms, const at::Tensor& lengths, Normalize kind) {
  if (kind == Normalize::kNone) return waveforms;
  const auto divided = [](const at::Tensor& x, const at::Tensor& scale) {
    return (x / scale.masked_fill(scale == 0, 1)).to(at::kFloat);
  };
  if (kind == Normalize::kPeak) return divided(waveforms, waveforms.abs().amax({1, 2}, /*keepdim=*/true));
  // Seismic records come both in counts and in metres a second, whose squares need the range of float64.
  const at::Tensor wide = waveforms.to(at::kDouble);
  const at::Tensor frames = lengths.clamp_min(1).view({-1, 1, 1});
  const at::Tensor centred =
      (wide - (wide.sum(2, /*keepdim=*/true) / frames)) * within(lengths, wide.size(2)).unsqueeze(1);
  return divided(centred, (centred.square().sum({1, 2}, /*keepdim=*/true) / (frames * wide.size(1))).sqrt());
}

class WaveformDiffusionRecipe final : public Recipe {
 public:
  WaveformDiffusionRecipe(WaveformDiffusionConfig config, const CropFormat& crops)
      : config_(std::move(config)),
        rate_hz_(rate_hz_of(crops, config_.column)),
        network_(Scope(parameters_), config_.model,
                 config_.model.in_channels * (config_.diffusion.learn_sigma ? 2 : 1)),
        diffusion_(config_.diffusion, every_step(config_.diffusion.steps)) {}

  std::vector<Phase> phases() const override {
    return {{.name = "model",
             .parameters = &parameters_,
             .optimizer = config_.optimizer,
             .loss = [this](const Batch& batch, const Noise& noise) {
               const at::Tensor conditions = conditions_of(batch);
               const at::Tensor kept = noise.uniform("condition", conditions.new_empty({batch.size, 1})) >=
                                       config_.condition_dropout;
               return loss(batch, conditions * kept, noise, /*with_baseline=*/false);
             }}};
  }

  void adapt(const std::string& /*phase*/, NamedTensors& weights) const override {
    weights.erase("pos_embed");  // Others store these sines.
  }

  double frames_per_token() const override { return static_cast<double>(config_.model.patch_size); }

  NamedTensors evaluate(const Batch& batch, const Noise& noise) const override {
    Loss result = loss(batch, conditions_of(batch), noise, /*with_baseline=*/true);
    result.terms["loss"] = result.total;
    return result.terms;
  }

  std::vector<Artifact> generate(const Conditions& conditions, const Noise& noise) const override {
    const at::Tensor slots =
        conditions.rows != nullptr ? conditions_of(*conditions.rows) : given(conditions.count);
    const at::Tensor like =
        slots.new_empty({conditions.count, config_.model.in_channels, config_.model.length});
    const at::Tensor samples =
        GaussianDiffusion(config_.diffusion, config_.sampler.steps)
            .sample([&](const at::Tensor& x, const at::Tensor& steps) { return guided(x, steps, slots); },
                    like, config_.sampler, noise)
            .cpu();
    const auto wav_rate_hz =
        static_cast<int>(config_.sampler.wav_rate_hz.value_or(rate_hz_ > 0 ? rate_hz_ : kUsualRateHz));
    std::vector<Artifact> artifacts;
    for (std::int64_t item = 0; item < conditions.count; ++item) {
      const at::Tensor values = samples[item].contiguous();
      artifacts.push_back({.item = item,
                           .name = "samples",
                           .kind = Artifact::Kind::kStacked,
                           .values = values,
                           .sample_rate_hz = rate_hz_});
      artifacts.push_back({.item = item,
                           .name = "sample",
                           .values = values / values.abs().max().clamp_min(1),
                           .sample_rate_hz = wav_rate_hz});
    }
    return artifacts;
  }

 private:
  Loss loss(const Batch& batch, const at::Tensor& conditions, const Noise& noise, bool with_baseline) const {
    const at::Tensor clean = normalized(
        input(batch, config_.column).reshape({batch.size, config_.model.in_channels, config_.model.length}),
        input(batch, config_.column + "_length"), config_.normalize);
    const auto network = [&](const at::Tensor& x, const at::Tensor& steps) {
      return network_(x, steps, conditions);
    };
    return diffusion_.loss(network, clean, noise, with_baseline);
  }

  at::Tensor empty_slots(std::int64_t items) const {
    return at::zeros({items, config_.model.condition_slot_count}, parameters_.tensors().front().options());
  }

  /// A value that a row lacks leaves its slot empty.
  at::Tensor conditions_of(const Batch& batch) const {
    at::Tensor slots = empty_slots(batch.size);
    for (std::int64_t slot = 0; const std::string& field : config_.condition_fields)
      slots.select(1, slot++).copy_(input(batch, field));
    return slots.nan_to_num(0, 0, 0);
  }

  at::Tensor given(std::int64_t items) const {
    at::Tensor slots = empty_slots(items);
    for (std::int64_t slot = 0; const double value : config_.sampler.conditions)
      slots.select(1, slot++).fill_(value);
    return slots;
  }

  /// The variance stays that of the conditional pass.
  at::Tensor guided(const at::Tensor& x, const at::Tensor& steps, const at::Tensor& slots) const {
    if (config_.sampler.guidance == 1) return network_(x, steps, slots);
    const std::vector<at::Tensor> sides =
        network_(paired(x, x), paired(steps, steps), paired(slots, at::zeros_like(slots))).chunk(2);
    const at::Tensor prediction = sides[0].narrow(1, 0, x.size(1));
    prediction.copy_(guide(prediction, sides[1].narrow(1, 0, x.size(1)), config_.sampler.guidance));
    return sides[0];
  }

  WaveformDiffusionConfig config_;
  int rate_hz_;
  Parameters parameters_;
  WaveformTransformer network_;
  GaussianDiffusion diffusion_;
};

}  // namespace

std::unique_ptr<Recipe> WaveformDiffusionConfig::build(const CropFormat& crops) const {
  return std::make_unique<WaveformDiffusionRecipe>(*this, crops);
}

}  // namespace shardwave
