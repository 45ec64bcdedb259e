#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "shardwave/trainer/device/device.h"
#include "shardwave/trainer/nn/precision.h"
#include "shardwave/trainer/recipes/latent_diffusion/conditioners.h"
#include "shardwave/trainer/recipes/latent_diffusion/diffusion.h"
#include "shardwave/trainer/recipes/recipe.h"
#include "shardwave/trainer/recipes/shared/denoising.h"

namespace shardwave::latent {
namespace {

/// A batch, noised.
struct Exercise {
  at::Tensor latents;
  at::Tensor times;
  Task task;
  Sequence noisy;
  at::Tensor target;

  /// Each item's frames that count.
  at::Tensor frames() const {
    return noisy.valid.defined() ? noisy.valid.sum(1) : at::full_like(times, latents.size(1));
  }
  at::Tensor item_errors(const at::Tensor& prediction) const {
    return item_mse(prediction.detach(), target, noisy.valid);
  }
  /// The mean squared error over all frames that count.
  at::Tensor error(const at::Tensor& prediction) const {
    return ratio((item_errors(prediction) * frames()).sum(), frames().sum());
  }
};

void add_noise_levels(NamedTensors& terms, const Exercise& exercise, const at::Tensor& prediction) {
  constexpr int kBins = 10;
  terms.merge(binned_errors("loss_noise_", kBins, exercise.task.input.noise.flatten(),
                            exercise.item_errors(prediction), exercise.frames()));
}

/// The mean of the items' standard deviations, without their padding.
at::Tensor data_deviation(const at::Tensor& latents, const at::Tensor& lengths) {
  const at::Tensor valid = within(lengths, latents.size(1));
  const at::Tensor means = (latents.mean(2) * valid).sum(1) / lengths.clamp_min(1);
  return ratio(item_mse(latents, means.view({-1, 1, 1}), valid).sqrt().sum(), (lengths > 0).sum());
}

DitConditions paired_conditions(const DitConditions& with, const DitConditions& without) {
  const auto sequences = [](const Sequence& first, const Sequence& second) {
    return Sequence{.tokens = paired(first.tokens, second.tokens),
                    .valid = paired(first.valid, second.valid)};
  };
  return {.context = sequences(with.context, without.context),
          .global = paired(with.global, without.global),
          .concat = paired(with.concat, without.concat),
          .prepend = sequences(with.prepend, without.prepend)};
}

class LatentDiffusionRecipe final : public Recipe {
 public:
  LatentDiffusionRecipe(LatentDiffusionConfig config, const CropFormat& crops)
      : config_(std::move(config)),
        source_(config_, crops),
        conditioners_(Scope(parameters_)["conditioner.conditioners"], config_, source_),
        dit_(Scope(parameters_)["model.model"], config_.dit) {
    config_.output = config_.output.of(source_.maker());
  }

  std::vector<Phase> phases() const override {
    return {{.name = "model",
             .parameters = &parameters_,
             .optimizer = config_.optimizer,
             .loss = std::bind_front(&LatentDiffusionRecipe::loss, this),
             .count = std::bind_front(&LatentDiffusionRecipe::count, this)}};
  }

  /// Takes the exports of stable-audio-tools, and of its training checkpoints the EMA.
  void adapt(const std::string& /*phase*/, NamedTensors& weights) const override {
    constexpr std::string_view kLive = "diffusion.";
    constexpr std::string_view kAverage = "diffusion_ema.ema_model.";
    NamedTensors ours;
    for (const auto& [name, tensor] : weights) {
      if (name.starts_with(kAverage)) {
        ours["model." + name.substr(kAverage.size())] = tensor;
      } else if (!name.starts_with("diffusion_ema.")) {
        ours.emplace(name.substr(name.starts_with(kLive) ? kLive.size() : 0), tensor);
      }
    }
    // The autoencoder, and buffers that are constants here.
    std::erase_if(ours, [](const auto& entry) {
      const std::string& name = entry.first;
      return name.starts_with("pretransform.") || name.ends_with("norm.beta") || name.ends_with(".inv_freq");
    });
    weights = std::move(ours);
  }

  double frames_per_token() const override { return static_cast<double>(source_.hop()); }

  NamedTensors evaluate(const Batch& batch, const Noise& noise) const override {
    const Exercise exercise = exercise_for(batch, noise, config_.loss.mask_padding);
    const std::vector<Condition> conditions = conditioners_.read(batch);
    const at::Tensor prediction = predict(exercise, conditions);
    NamedTensors terms{
        {"loss", exercise.error(prediction)},
        {"trivial_loss", exercise.error(trivial_prediction(exercise.task, exercise.noisy.tokens,
                                                           exercise.latents, exercise.noisy.valid))}};
    if (std::ranges::any_of(config_.conditioners, &ConditionerConfig::is_tokens))
      terms["shuffled_loss"] = exercise.error(predict(exercise, shuffled_in_time(conditions, noise)));
    if (config_.loss.by_noise_level) add_noise_levels(terms, exercise, prediction);
    return terms;
  }

  void prepare_samples(bool insists_on_sound, const Observer& observer) const override {
    config_.output.prepare(insists_on_sound, observer);
  }

  std::vector<Artifact> generate(const Conditions& wanted, const Noise& noise) const override {
    if (wanted.rows == nullptr) {
      const at::Tensor blank = blank_latents(wanted.count);
      return samples_like(blank, {}, {},
                          conditioners_.for_prompt(wanted.prompt.value_or(""), wanted.count, blank.size(1),
                                                   noise.first_slot()),
                          noise);
    }
    const Batch& batch = *wanted.rows;
    const at::Tensor latents = source_.latents(batch, noise);
    const at::Tensor lengths = source_.lengths(batch);
    std::vector<Artifact> artifacts =
        samples_like(latents, lengths, valid_frames(batch, latents, config_.loss.mask_padding),
                     conditioners_.read_for_sampling(batch, noise.first_slot()), noise);
    config_.output.add(artifacts, "original", config_.latent_scale * latents, lengths);
    return artifacts;
  }

 private:
  at::Tensor blank_latents(std::int64_t count) const {
    if (config_.sampler.variation)
      throw UsageError({}, "sample.variation needs rows to start from", "leave out that or the prompt");
    const std::optional<std::int64_t> frames =
        config_.sampler.frames ? config_.sampler.frames : source_.usual_frames();
    if (!frames) {
      throw UsageError({}, "the training rows differ in length, so a prompt has none to take",
                       "add sample.frames=N to the command");
    }
    return to_device(at::zeros({count, *frames, config_.dit.channels}, at::kFloat));
  }

  /// `lengths` and `valid` are undefined if all frames count.
  std::vector<Artifact> samples_like(const at::Tensor& latents, const at::Tensor& lengths,
                                     const at::Tensor& valid, const std::vector<Condition>& conditions,
                                     const Noise& noise) const {
    const SamplerConfig& sampler = config_.sampler;
    const at::Tensor all = at::ones({latents.size(0)}, latents.options().dtype(at::kBool));
    const DitConditions with = conditioners_.embed(conditions, latents.size(1));
    const DitConditions both = paired_conditions(
        with, conditioners_.embed(conditions, latents.size(1), {.context = all, .prepend = all}));
    const at::Tensor both_valid = paired(valid, valid);

    std::vector<Artifact> artifacts;
    for (const double scale : sampler.guidance) {
      const Model model = [&](const at::Tensor& x, double time) {
        if (scale == 1)
          return widened(dit_({.tokens = x, .valid = valid}, x.new_full({x.size(0)}, time), with));
        const std::vector<at::Tensor> sides = widened(dit_({.tokens = paired(x, x), .valid = both_valid},
                                                           x.new_full({2 * x.size(0)}, time), both))
                                                  .chunk(2);
        return guide(sides[0], sides[1], scale, sampler.guidance_rescale);
      };
      config_.output.add(artifacts,
                         sampler.guidance.size() == 1 ? "sample" : fmt::format("sample-cfg{}", scale),
                         config_.latent_scale * run_sampler(sampler, model, latents, noise), lengths);
    }
    return artifacts;
  }

  bool masks_padding(const Noise& noise) const {
    return config_.loss.mask_padding &&
           noise.shared_key("unmask").uniform() >= config_.loss.mask_padding_dropout;
  }

  /// Undefined if all count, which lets attention take its fastest kernel.
  at::Tensor valid_frames(const Batch& batch, const at::Tensor& latents, bool is_masked) const {
    const at::Tensor lengths = source_.lengths(batch);
    if (!is_masked || lengths.min().item<std::int64_t>() == latents.size(1)) return {};
    return within(to_device(lengths), latents.size(1));
  }

  Exercise exercise_for(const Batch& batch, const Noise& noise, bool is_masked) const {
    const at::Tensor latents = source_.latents(batch, noise);
    const at::Tensor times = draw_times(config_.loss, noise, latents);
    const at::Tensor draws = noise.normal("noise", latents);
    const Task task = task_at(config_.objective, times);
    return {.latents = latents,
            .times = times,
            .task = task,
            .noisy = {.tokens = task.input(latents, draws), .valid = valid_frames(batch, latents, is_masked)},
            .target = task.target(latents, draws)};
  }

  at::Tensor predict(const Exercise& exercise, const std::vector<Condition>& conditions,
                     const Dropped& dropped = {}) const {
    return dit_(exercise.noisy, exercise.times,
                conditioners_.embed(conditions, exercise.latents.size(1), dropped));
  }

  double count(const Batch& batch, const Noise& noise) const {
    return masks_padding(noise) ? source_.lengths(batch).sum().item<double>()
                                : static_cast<double>(batch.size * source_.frames(batch));
  }

  Loss loss(const Batch& batch, const Noise& noise) const {
    const Exercise exercise = exercise_for(batch, noise, masks_padding(noise));
    const auto drop = [&](std::string_view purpose) {
      return noise.uniform(purpose, exercise.times) < config_.loss.condition_dropout;
    };
    const at::Tensor prediction = predict(exercise, conditioners_.read(batch),
                                          {.context = drop("drop context"), .prepend = drop("drop prepend")});
    const at::Tensor lengths = to_device(source_.lengths(batch));
    Loss loss{.total = masked_mse(prediction, exercise.target, exercise.noisy.valid),
              .terms = {{"std_data", data_deviation(exercise.latents, lengths)}}};
    if (config_.loss.by_noise_level) add_noise_levels(loss.terms, exercise, prediction);
    return loss;
  }

  LatentDiffusionConfig config_;
  LatentSource source_;
  Parameters parameters_;
  Conditioners conditioners_;
  Dit dit_;
};

}  // namespace

std::unique_ptr<Recipe> LatentDiffusionConfig::build(const CropFormat& crops) const {
  return std::make_unique<LatentDiffusionRecipe>(*this, crops);
}

}  // namespace shardwave::latent
