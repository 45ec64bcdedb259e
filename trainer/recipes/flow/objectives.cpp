#include "shardwave/trainer/recipes/flow/objectives.h"

#include <cmath>

#include "shardwave/trainer/device/device.h"
#include "shardwave/trainer/recipes/shared/denoising.h"

namespace shardwave::flow {
namespace {

constexpr int kTimeBins = 5;

at::Tensor per_item(const at::Tensor& values) { return values.view({-1, 1, 1}); }

/// (batch, count).
at::Tensor draw_times(const LossConfig& config, const Clips& clips, const Noise& noise, std::int64_t count) {
  const at::Tensor logits = noise.normal("time", clips.latents.new_empty({clips.latents.size(0), count}));
  return at::sigmoid(config.time_mean + (config.time_scale * logits));
}

/// The straight line from each clip to its own noise.
struct Path {
  Point point;
  at::Tensor velocity;
};

Path path_at(const at::Tensor& time, const Clips& clips, const Noise& noise) {
  const at::Tensor end = noise.normal("noise", clips.latents);
  return {
      .point = {.latents = at::lerp(clips.latents, end, per_item(time)), .valid = clips.valid, .time = time},
      .velocity = end - clips.latents};
}

Text after_dropout(const LossConfig& config, const Clips& clips, const Noise& noise) {
  const at::Tensor dropped =
      noise.uniform("text_dropout", clips.latents.new_empty({clips.latents.size(0), 1})) <
      config.text_dropout;
  return {.tokens = at::where(per_item(dropped), clips.no_text.tokens, clips.text.tokens),
          .pooled = at::where(dropped, clips.no_text.pooled, clips.text.pooled)};
}

NamedTensors error_terms(const at::Tensor& errors, const at::Tensor& time) {
  NamedTensors terms = binned_errors("raw_loss_t", kTimeBins, time, errors, at::ones_like(errors));
  terms["raw_loss"] = errors.mean();
  return terms;
}

/// The items of a MeanFlow batch whose two times differ. Only they need passes beyond the one that trains.
struct Spans {
  at::Tensor items;
  Point point;
  at::Tensor earlier;
  Text text;

  bool empty() const { return items.numel() == 0; }
};

at::Tensor guided_velocity(const Network& network, const LossConfig& config, const Path& path,
                           const at::Tensor& predicted, const Spans& spans, const Text& no_text) {
  at::Tensor guided = config.guidance_w * path.velocity;
  if (config.guidance_k != 0) {
    // With equal times, the prediction already is the velocity at the point.
    const at::Tensor with_text =
        spans.empty()
            ? predicted
            : predicted.index_copy(0, spans.items, network(spans.point, spans.point.time, spans.text));
    guided = guided + (config.guidance_k * with_text);
  }
  const double rest = 1 - config.guidance_w - config.guidance_k;
  if (rest == 0) return guided;
  return guided + (rest * network(path.point, path.point.time, no_text.repeated(predicted.size(0))));
}

}  // namespace

Loss flow_matching_loss(const Network& network, const LossConfig& config, const Clips& clips,
                        const Noise& noise) {
  const at::Tensor time = draw_times(config, clips, noise, 1).squeeze(1);
  const Path path = path_at(time, clips, noise);
  const at::Tensor errors =
      item_mse(network(path.point, time, after_dropout(config, clips, noise)), path.velocity, clips.valid);
  return {.total = errors.mean(), .terms = error_terms(errors.detach(), time)};
}

Loss meanflow_loss(const Network& network, const LossConfig& config, const Clips& clips, const Noise& noise) {
  // The slack keeps 0.29 of 100 from being 28.
  const double equal = std::floor((config.equal_times * static_cast<double>(noise.global_size())) + 1e-9);
  const at::Tensor own = (noise.places("equal_times", clips.latents.size(0)) >= equal).nonzero().squeeze(1);
  // Where other ranks need this one in their passes, its first item goes along with a span of no length.
  const bool goes_along =
      own.numel() == 0 && network.is_collective() && equal < static_cast<double>(noise.global_size());
  const at::Tensor items = to_device(goes_along ? own.new_zeros({1}) : own);
  const at::Tensor times = draw_times(config, clips, noise, 2);
  const at::Tensor time = times.amax(1);
  const Path path = path_at(time, clips, noise);
  const Text text = after_dropout(config, clips, noise);
  const Spans spans{.items = items,
                    .point = path.point.pick(items),
                    .earlier = (goes_along ? time : times.amin(1)).index_select(0, items),
                    .text = text.pick(items)};
  const at::Tensor predicted = network(path.point, time.index_copy(0, items, spans.earlier), text);

  at::Tensor target;
  {
    const at::NoGradGuard no_grad;
    target = guided_velocity(network, config, path, predicted, spans, clips.no_text);
    if (!spans.empty()) {
      const at::Tensor change =
          network.derivative(spans.point, spans.earlier, spans.text, target.index_select(0, items));
      target.index_add_(0, items, per_item(spans.earlier - spans.point.time) * change);
    }
  }
  const at::Tensor errors = item_mse(predicted, target, clips.valid);
  const at::Tensor weights = (errors.detach() + config.adaptive_offset).pow(config.adaptive_gamma - 1);
  return {.total = (weights * errors).mean(), .terms = error_terms(errors.detach(), time)};
}

NamedTensors velocity_losses(const Network& network, double held_guidance, const Clips& clips,
                             const Noise& noise) {
  const at::Tensor time = draw_times({}, clips, noise, 1).squeeze(1);
  const Path path = path_at(time, clips, noise);
  const auto error_of = [&](const at::Tensor& velocity) {
    return item_mse(velocity, path.velocity, clips.valid).mean();
  };
  const at::Tensor with_text = network(path.point, time, clips.text);
  const at::Tensor without = network(path.point, time, clips.no_text.repeated(time.size(0)));
  // The best that can be done if the latents are unit white noise.
  const at::Tensor slope = ((2 * time) - 1) / (time.square() + (1 - time).square());
  return {{"velocity_loss", error_of(guide(with_text, without, 1 / held_guidance))},
          {"no_text_loss", error_of(without)},
          {"baseline_loss", error_of(per_item(slope) * path.point.latents)}};
}

}  // namespace shardwave::flow
