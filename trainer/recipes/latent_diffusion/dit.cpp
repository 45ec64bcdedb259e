#include "shardwave/trainer/recipes/latent_diffusion/dit.h"

#include <algorithm>
#include <numbers>
#include <optional>
#include <utility>

#include "shardwave/trainer/nn/block.h"

namespace shardwave::latent {
namespace {

const DenseOptions& no_bias() {
  static const DenseOptions options{.bias = false};
  return options;
}

Layer norm(const Scope& scope, std::int64_t width) {
  return [width, gamma = scope.declare("gamma", {width}, constant(1))](const at::Tensor& x) {
    return at::layer_norm(x, {width}, gamma);
  };
}

Layer fourier_features(const Scope& scope, std::int64_t count) {
  return [weight = scope.declare("weight", {count / 2, 1}, normal(1))](const at::Tensor& times) {
    const at::Tensor angles = 2 * std::numbers::pi * times.unsqueeze(1) * weight.t();
    return at::cat({angles.cos(), angles.sin()}, 1);
  };
}

Layer feed_forward(const Scope& scope, std::int64_t width) {
  const auto gate = [](const at::Tensor& x) {
    const std::vector<at::Tensor> halves = x.chunk(2, -1);
    return halves[0] * at::silu(halves[1]);
  };
  return sequence(
      {linear(scope[0]["proj"], width, 8 * width), gate, linear(scope[2], 4 * width, width, zeroed())});
}

/// The heads of queries or of keys.
at::Tensor compared_heads(const at::Tensor& tokens, const DitConfig& config) {
  constexpr double kLeastNorm = 1e-12;
  at::Tensor heads = split_heads(tokens, tokens.size(2) / config.head_size());
  if (!config.qk_norm) return heads;
  return (heads / heads.norm(2, {3}, /*keepdim=*/true).clamp_min(kLeastNorm)).to(heads.dtype());
}

class SelfAttention {
 public:
  SelfAttention(const Scope& scope, const DitConfig& config)
      : config_(config),
        to_qkv_(linear(scope["to_qkv"], config.width, 3 * config.width, no_bias())),
        to_out_(linear(scope["to_out"], config.width, config.width, zeroed(/*bias=*/false))) {}

  at::Tensor operator()(const at::Tensor& x, const at::Tensor& valid) const {
    const std::vector<at::Tensor> qkv = to_qkv_(x).chunk(3, 2);
    const auto placed = [this](const at::Tensor& tokens) {
      return rotate(compared_heads(tokens, config_), std::max<std::int64_t>(config_.head_size() / 2, 32),
                    RotaryPairs::kHalves);
    };
    return to_out_(attend(placed(qkv[0]), placed(qkv[1]), split_heads(qkv[2], config_.heads), valid));
  }

 private:
  DitConfig config_;
  Layer to_qkv_;
  Layer to_out_;
};

class CrossAttention {
 public:
  CrossAttention(const Scope& block, const DitConfig& config)
      : config_(config),
        norm_(norm(block["cross_attend_norm"], config.width)),
        to_q_(linear(block["cross_attn.to_q"], config.width, config.width, no_bias())),
        to_kv_(
            linear(block["cross_attn.to_kv"], config.context_width(), 2 * config.context_width(), no_bias())),
        to_out_(linear(block["cross_attn.to_out"], config.width, config.width, zeroed(/*bias=*/false))) {}

  at::Tensor operator()(const at::Tensor& x, const Sequence& context) const {
    const std::vector<at::Tensor> kv = to_kv_(context.tokens).chunk(2, 2);
    const at::Tensor keys = compared_heads(kv[0], config_);
    return to_out_(attend(compared_heads(to_q_(norm_(x)), config_), keys, split_heads(kv[1], keys.size(1)),
                          context.valid));
  }

 private:
  DitConfig config_;
  Layer norm_;
  Layer to_q_;
  Layer to_kv_;
  Layer to_out_;
};

class TransformerBlock {
 public:
  TransformerBlock(const Scope& scope, const DitConfig& config)
      : block_(scope),
        attention_norm_(norm(scope["pre_norm"], config.width)),
        attention_(scope["self_attn"], config) {
    if (config.context.width > 0) cross_attention_.emplace(scope, config);
    feed_forward_norm_ = norm(scope["ff_norm"], config.width);
    feed_forward_ = feed_forward(scope["ff.ff"], config.width);
    if (config.adaptive_norm) modulation_.emplace(scope["to_scale_shift_gate"], config.width, 6, false);
  }

  at::Tensor operator()(const Sequence& input, const Sequence& context, const at::Tensor& global) const {
    return block_({input.tokens, input.valid, context.tokens, context.valid, global},
                  [this](const auto& given) {
                    return std::vector{run({given[0], given[1]}, {given[2], given[3]}, given[4])};
                  })[0];
  }

 private:
  at::Tensor run(const Sequence& input, const Sequence& context, const at::Tensor& global) const {
    // Scale, shift and gate for each of the two branches.
    const std::vector<at::Tensor> parts = modulation_ ? (*modulation_)(global) : std::vector<at::Tensor>();
    const auto branch = [&parts](std::size_t first, const at::Tensor& normed, const Layer& layer) {
      if (parts.empty()) return layer(normed);
      return layer(modulate(normed, parts[first + 1], parts[first])) * at::sigmoid(1 - parts[first + 2]);
    };
    const auto attention = [&](const at::Tensor& normed) { return attention_(normed, input.valid); };
    at::Tensor x = input.tokens + branch(0, attention_norm_(input.tokens), attention);
    if (cross_attention_) x = x + (*cross_attention_)(x, context);
    return x + branch(3, feed_forward_norm_(x), feed_forward_);
  }

  Block block_;
  Layer attention_norm_;
  SelfAttention attention_;
  std::optional<CrossAttention> cross_attention_;
  Layer feed_forward_norm_;
  Layer feed_forward_;
  std::optional<Modulation> modulation_;
};

}  // namespace

Sequence joined(const std::vector<Sequence>& parts) {
  const bool is_masked =
      std::ranges::any_of(parts, [](const Sequence& part) { return part.valid.defined(); });
  std::vector<at::Tensor> tokens;
  std::vector<at::Tensor> valid;
  for (const Sequence& part : parts) {
    tokens.push_back(part.tokens);
    if (!is_masked) continue;
    valid.push_back(part.valid.defined()
                        ? part.valid
                        : at::ones(part.tokens.sizes().slice(0, 2), part.tokens.options().dtype(at::kBool)));
  }
  return {.tokens = at::cat(tokens, 1), .valid = is_masked ? at::cat(valid, 1) : at::Tensor()};
}

Dit::Dit(const Scope& scope, const DitConfig& config) : config_(config) {
  constexpr std::int64_t kTimeFeatures = 256;
  const Scope halved = scope.scaled(0.5);
  embed_time_ = sequence({fourier_features(halved["timestep_features"], kTimeFeatures),
                          silu_mlp(halved["to_timestep_embed"], kTimeFeatures, config.width)});
  const auto embed = [&](const char* name, const Route& route, std::int64_t width) {
    return route.width > 0 ? silu_mlp(halved[name], route.width, width, no_bias()) : Layer();
  };
  embed_context_ = embed("to_cond_embed", config.context, config.context_width());
  embed_global_ = embed("to_global_embed", config.global, config.width);
  embed_prepend_ = embed("to_prepend_embed", config.prepend, config.width);

  const std::int64_t inputs = config.channels + config.concat.width;
  const Scope transformer = halved["transformer"];
  preprocess_ = conv_over_time(halved["preprocess_conv"], inputs, inputs, 1, zeroed(/*bias=*/false));
  project_in_ = linear(transformer["project_in"], inputs * config.patch, config.width, no_bias());
  for (std::size_t i = 0; std::cmp_less(i, config.depth); ++i)
    blocks_.emplace_back(TransformerBlock(transformer["layers"][i], config));
  project_out_ = linear(transformer["project_out"], config.width, config.channels * config.patch, no_bias());
  postprocess_ =
      conv_over_time(halved["postprocess_conv"], config.channels, config.channels, 1, zeroed(/*bias=*/false));
}

Sequence Dit::patches_of(const Sequence& latents, const at::Tensor& concat) const {
  const std::int64_t patch = config_.patch;
  at::Tensor x = concat.defined() ? at::cat({latents.tokens, concat}, 2) : latents.tokens;
  // The last valid patch may hold some padding.
  if (latents.valid.defined()) x = x.masked_fill(~latents.valid.unsqueeze(2), 0);
  x = at::constant_pad_nd(x + preprocess_(x), {0, 0, 0, (patch - (x.size(1) % patch)) % patch});
  return {.tokens = project_in_(x.unflatten(1, {-1, patch}).transpose(2, 3).flatten(2)),
          .valid = latents.valid.defined() ? latents.valid.slice(1, 0, std::nullopt, patch) : at::Tensor()};
}

at::Tensor Dit::operator()(const Sequence& latents, const at::Tensor& times,
                           const DitConditions& conditions) const {
  at::Tensor global = embed_time_(times);
  if (embed_global_) global = global + embed_global_(conditions.global);
  Sequence context = conditions.context;
  if (embed_context_) context.tokens = embed_context_(context.tokens);

  std::vector<Sequence> parts;
  if (embed_prepend_)
    parts.push_back({.tokens = embed_prepend_(conditions.prepend.tokens), .valid = conditions.prepend.valid});
  if (!config_.adaptive_norm) parts.push_back({.tokens = global.unsqueeze(1)});
  parts.push_back(patches_of(latents, conditions.concat));
  Sequence x = joined(parts);
  for (const BlockCall& block : blocks_) x.tokens = block(x, context, global);

  const at::Tensor y = project_out_(x.tokens.slice(1, -parts.back().tokens.size(1)))
                           .unflatten(2, {config_.channels, config_.patch})
                           .transpose(2, 3)
                           .flatten(1, 2)
                           .narrow(1, 0, latents.tokens.size(1));
  return y + postprocess_(y);
}

}  // namespace shardwave::latent
