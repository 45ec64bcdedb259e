#include <algorithm>
#include <array>
#include <cmath>

#include "shardwave/trainer/device/device.h"
#include "shardwave/trainer/nn/arrays.h"
#include "shardwave/trainer/nn/transformer.h"
#include "shardwave/trainer/recipes/flow/inputs.h"
#include "shardwave/trainer/recipes/flow/objectives.h"
#include "shardwave/trainer/recipes/flow/prompt.h"
#include "shardwave/trainer/recipes/shared/column_checks.h"
#include "shardwave/trainer/recipes/shared/denoising.h"

namespace shardwave::flow {
namespace {

constexpr const char* kOriginal = "original";
constexpr const char* kSample = "sample";

/// Of one clip (frames, channels): each channel's mean, its deviation, and the root mean square of its steps.
at::Tensor moments_of(const at::Tensor& latents) {
  const at::Tensor x = latents.to(at::kCPU, at::kDouble);
  const at::Tensor mean = x.mean(0);
  const at::Tensor steps = x.diff(1, 0).square().sum(0) / std::max<std::int64_t>(1, x.size(0) - 1);
  return at::cat({mean, (x - mean).square().mean(0).sqrt(), steps.sqrt()});
}

/// Between the Gaussians that fit two sets of points (count, features). It is exact for fewer points than
/// features too, where the covariances are singular.
double frechet_distance(const at::Tensor& first, const at::Tensor& second) {
  const auto covariance_root = [](const at::Tensor& points) {
    const at::Tensor centred = (points - points.mean(0)) / std::sqrt(static_cast<double>(points.size(0) - 1));
    return std::get<1>(at::linalg_qr(centred, "r"));
  };
  const at::Tensor a = covariance_root(first);
  const at::Tensor b = covariance_root(second);
  const at::Tensor distance = (first.mean(0) - second.mean(0)).square().sum() + a.square().sum() +
                              b.square().sum() - (2 * at::linalg_svdvals(a.mm(b.t())).sum());
  return std::max(0.0, distance.item<double>());
}

class FlowRecipe final : public Recipe {
 public:
  FlowRecipe(Config config, const CropFormat& crops)
      : config_(std::move(config)),
        prompt_frames_(config_.prompt_frames(crops)),
        prompt_encoders_(config_, crops),
        scale_(Scope(parameters_), config_.model.latent_dim),
        features_(Scope(parameters_), config_.model.text, config_.columns),
        network_(Scope(parameters_), config_.model) {
    config_.sample.output = config_.sample.output.of(maker_of(crops, config_.columns.mean));
  }

  std::vector<Phase> phases() const override {
    return {{.name = "model",
             .parameters = &parameters_,
             .optimizer = config_.optimizer,
             .loss = [this](const Batch& batch, const Noise& noise) {
               return loss_of(clips_of(batch, noise), noise);
             }}};
  }

  void learn_from(std::span<const LoaderSource> sources) const override {
    scale_.learn(config_, sources);
    features_.learn(config_.files);
  }

  void adapt(const std::string& /*phase*/, NamedTensors& weights) const override {
    // MeanAudio's older files hold tables that are computed here, and lack the pooled empty string.
    for (const char* name : {"t_embed.freqs", "r_embed.freqs", "latent_rot", "text_rot"}) weights.erase(name);
    if (const auto empty = weights.find("empty_string_feat"); empty != weights.end())
      weights.emplace("empty_string_feat_c", empty->second.to(at::kFloat).mean(0));
    if (!config_.model.is_meanflow()) return;
    NamedTensors copies;
    for (const auto& [name, tensor] : weights) {
      if (name.starts_with("t_embed.")) copies["r" + name.substr(1)] = tensor;
    }
    weights.merge(copies);
  }

  NamedTensors evaluate(const Batch& batch, const Noise& noise) const override {
    const Clips clips = clips_of(batch, noise);
    const double held_guidance =
        config_.model.is_meanflow() ? config_.loss.guidance_w / (1 - config_.loss.guidance_k) : 1;
    Loss loss = loss_of(clips, noise);
    loss.terms["loss"] = loss.total;
    loss.terms.merge(velocity_losses(network_, held_guidance, clips, noise));
    return loss.terms;
  }

  void prepare_samples(bool insists_on_sound, const Observer& observer) const override {
    config_.sample.output.prepare(insists_on_sound, observer);
  }

  std::vector<Artifact> generate(const Conditions& conditions, const Noise& noise) const override {
    std::vector<Artifact> artifacts;
    if (conditions.rows == nullptr) {
      const Clips blank = clips_for(conditions.prompt.value_or(""), conditions.count);
      config_.sample.output.add(artifacts, kSample, scale_.restored(sampled(blank, noise)), {});
      return artifacts;
    }
    const Clips clips = clips_of(*conditions.rows, noise);
    const at::Tensor lengths = lengths_of(*conditions.rows);
    const auto add = [&](const char* name, const at::Tensor& latents) {
      config_.sample.output.add(artifacts, name, scale_.restored(latents), lengths);
      for (std::int64_t item = 0; item < latents.size(0); ++item) {
        artifacts.push_back(
            {.item = item,
             .name = name,
             .kind = Artifact::Kind::kUnsaved,
             .values = moments_of(latents[item].slice(0, 0, lengths[item].item<std::int64_t>()))});
      }
    };
    add(kOriginal, clips.latents);
    add(kSample, sampled(clips, noise));
    return artifacts;
  }

  std::map<std::string, double> score(const std::vector<Artifact>& unsaved) const override {
    std::map<std::string, std::vector<at::Tensor>> moments;
    for (const Artifact& artifact : unsaved) moments[artifact.name].push_back(artifact.values);
    if (moments[kSample].size() < 2) return {};
    const at::Tensor samples = at::stack(moments[kSample]);
    // A model that has diverged is no reason to lose its checkpoint.
    if (!samples.isfinite().all().item<bool>()) return {};
    return {{"frechet_latent_moments", frechet_distance(at::stack(moments[kOriginal]), samples)}};
  }

 private:
  /// On the CPU. Attention needs a frame, so a row without any counts as one of zeros.
  at::Tensor lengths_of(const Batch& batch) const {
    return tensor_of(batch[config_.columns.mean + "_length"]).clamp_min(1);
  }

  Clips clips_of(const Batch& batch, const Noise& noise) const {
    const at::Tensor lengths = lengths_of(batch);
    const auto frames = lengths.max().item<std::int64_t>();
    at::Tensor latents = input(batch, config_.columns.mean).slice(1, 0, frames);
    if (!config_.columns.deviation.empty()) {
      latents = at::addcmul(latents, input(batch, config_.columns.deviation).slice(1, 0, frames),
                            noise.normal("posterior", latents));
    }
    const bool is_padded = lengths.min().item<std::int64_t>() < frames;
    return {.latents = scale_.normalized(latents),
            .valid = is_padded ? within(to_device(lengths), frames) : at::Tensor(),
            .text = network_.project(features_.of(batch)),
            .no_text = network_.project(features_.empty())};
  }

  Text text_of(const std::string& prompt) const {
    if (config_.model.text.is_learned()) return features_.of(std::array{prompt});
    return prompt.empty() ? features_.empty() : features_.of(prompt_encoders_(prompt));
  }

  /// Its latents have only their shape.
  Clips clips_for(const std::string& prompt, std::int64_t count) const {
    if (!prompt_frames_) {
      throw UsageError({}, "the training rows differ in length, so a prompt has none to take",
                       "add sample.frames=N to the command");
    }
    return {.latents = at::zeros({count, *prompt_frames_, config_.model.latent_dim}, scale_.options()),
            .text = network_.project(text_of(prompt)).repeated(count),
            .no_text = network_.project(features_.empty())};
  }

  Loss loss_of(const Clips& clips, const Noise& noise) const {
    return (config_.model.is_meanflow() ? meanflow_loss : flow_matching_loss)(network_, config_.loss, clips,
                                                                              noise);
  }

  /// Normalised latents of the lengths and for the texts of `clips`.
  at::Tensor sampled(const Clips& clips, const Noise& noise) const {
    const SampleConfig& sample = config_.sample;
    const std::int64_t count = clips.latents.size(0);
    const bool is_guided = sample.guidance > 1;
    const auto batched = [&](const at::Tensor& with_text, const at::Tensor& without) {
      return is_guided ? paired(with_text, without) : with_text;
    };
    const Text no_text = clips.no_text.repeated(count);
    const Text text{.tokens = batched(clips.text.tokens, no_text.tokens),
                    .pooled = batched(clips.text.pooled, no_text.pooled)};
    const at::Tensor valid = batched(clips.valid, clips.valid);
    const auto velocity = [&](const at::Tensor& x, double time, double next_time) {
      const at::Tensor latents = batched(x, x);
      const Point point{.latents = latents, .valid = valid, .time = x.new_full({latents.size(0)}, time)};
      const at::Tensor found = network_(point, x.new_full({latents.size(0)}, next_time), text);
      return is_guided ? guide(found.slice(0, 0, count), found.slice(0, count), sample.guidance) : found;
    };
    return euler_flow(noise.normal("start", clips.latents), sample.steps, velocity, -sample.min_sigma);
  }

  Config config_;
  std::optional<std::int64_t> prompt_frames_;
  PromptEncoders prompt_encoders_;
  Parameters parameters_;
  LatentScale scale_;
  TextFeatures features_;
  Network network_;
};

}  // namespace

std::unique_ptr<Recipe> Config::build(const CropFormat& crops) const {
  return std::make_unique<FlowRecipe>(*this, crops);
}

}  // namespace shardwave::flow
