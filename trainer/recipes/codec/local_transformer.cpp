#include "shardwave/trainer/recipes/codec/local_transformer.h"

#include "shardwave/trainer/nn/block.h"
#include "shardwave/trainer/nn/precision.h"
#include "shardwave/trainer/nn/transformer.h"

namespace shardwave {
namespace {

constexpr double kNormEpsilon = 1e-5;
constexpr std::int64_t kExpansion = 4;

class LocalLayer {
 public:
  LocalLayer(const Scope& scope, std::int64_t width, std::int64_t heads)
      : block_(scope),
        heads_(heads),
        to_heads_(linear(scope["qkv"], width, 3 * width)),
        from_heads_(linear(scope["out"], width, width, zeroed())),
        expand_(linear(scope["mlp"][0], width, kExpansion * width)),
        contract_(linear(scope["mlp"][2], kExpansion * width, width, zeroed())) {}

  /// `in_reach` is bool (frames, frames).
  at::Tensor operator()(const at::Tensor& tokens, const at::Tensor& in_reach) const {
    return block_({tokens},
                  [this, in_reach](const auto& inputs) { return std::vector{run(inputs[0], in_reach)}; })[0];
  }

 private:
  at::Tensor run(const at::Tensor& tokens, const at::Tensor& in_reach) const {
    const std::vector<at::Tensor> parts =
        split_heads(to_heads_(plain_norm(tokens, kNormEpsilon)), 3 * heads_).chunk(3, 1);
    const auto placed = [](const at::Tensor& x) { return rotate(x, x.size(3), RotaryPairs::kHalves); };
    const at::Tensor heard =
        at::scaled_dot_product_attention(placed(parts[0]), placed(parts[1]), parts[2], in_reach);
    const at::Tensor mixed = tokens + from_heads_(heard.transpose(1, 2).flatten(2));
    return mixed + contract_(at::gelu(expand_(plain_norm(mixed, kNormEpsilon))));
  }

  Block block_;
  std::int64_t heads_;
  Layer to_heads_;
  Layer from_heads_;
  Layer expand_;
  Layer contract_;
};

}  // namespace

Layer local_transformer(const Scope& scope, const AutoencoderConfig& config) {
  std::vector<LocalLayer> blocks;
  while (std::ssize(blocks) < config.transformer_layers)
    blocks.emplace_back(scope["layers"][blocks.size()], config.latent_dim, config.transformer_heads);
  return [blocks, window = config.transformer_window](const at::Tensor& x) {
    if (blocks.empty()) return x;
    const at::Tensor in_reach =
        at::ones({x.size(2), x.size(2)}, x.options().dtype(at::kBool)).triu_(-window).tril_(window);
    at::Tensor tokens = widened(x).transpose(1, 2);
    for (const LocalLayer& block : blocks) tokens = block(tokens, in_reach);
    return tokens.transpose(1, 2);
  };
}

}  // namespace shardwave
