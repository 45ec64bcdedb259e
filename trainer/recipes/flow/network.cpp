#include "shardwave/trainer/recipes/flow/network.h"

#include <torch/csrc/autograd/forward_grad.h>

#include <limits>

#include "shardwave/trainer/nn/block.h"
#include "shardwave/trainer/nn/precision.h"
#include "shardwave/trainer/nn/transformer.h"

namespace shardwave::flow {
namespace {

constexpr double kNormEpsilon = 1e-5;
constexpr std::int64_t kOuterKernel = 7;
constexpr std::int64_t kAudioKernel = 3;

/// Zeroes the padding, so that a convolution finds there what it would find beyond the end.
at::Tensor cleared(const at::Tensor& tokens, const at::Tensor& valid) {
  return valid.defined() ? tokens * valid.unsqueeze(2) : tokens;
}

/// A Linear for a kernel of 1, else a convolution.
Layer mixing(const Scope& scope, std::int64_t inputs, std::int64_t outputs, std::int64_t kernel, bool bias) {
  if (kernel > 1) return conv_over_time(scope, inputs, outputs, kernel, {.bias = bias});
  DenseOptions options = xavier_start();
  options.bias = bias;
  return linear(scope, inputs, outputs, options);
}

class GatedFeedForward {
 public:
  GatedFeedForward(const Scope& scope, const NetworkConfig& config, std::int64_t kernel)
      : gate_(mixing(scope["w1"], config.width(), config.ffn_width, kernel, false)),
        down_(mixing(scope["w2"], config.ffn_width, config.width(), kernel, false)),
        up_(mixing(scope["w3"], config.width(), config.ffn_width, kernel, false)) {}

  at::Tensor operator()(const at::Tensor& tokens, const at::Tensor& valid = {}) const {
    const at::Tensor x = cleared(tokens, valid);
    return down_(cleared(at::silu(gate_(x)) * up_(x), valid));
  }

 private:
  Layer gate_;
  Layer down_;
  Layer up_;
};

Layer text_projection(const Scope& scope, std::int64_t inputs, const NetworkConfig& config) {
  return sequence(
      {linear(scope[0], inputs, config.width(), xavier_start()), GatedFeedForward(scope[1], config, 1)});
}

/// A block as far as its attention, which may span two streams.
struct Opened {
  at::Tensor queries;
  at::Tensor keys;
  at::Tensor values;
  std::vector<at::Tensor> modulation;
};

/// One stream's half of a block.
class Stream {
 public:
  /// One that `only_opens` gives keys and values to another stream, and its own ends there.
  Stream(const Scope& scope, const NetworkConfig& config, std::int64_t kernel, bool only_opens = false)
      : heads_(config.heads),
        rotary_(config.rotary),
        modulation_(scope["adaLN_modulation"], config.width(), only_opens ? 2 : 6),
        qkv_(linear(scope["attn"]["qkv"], config.width(), 3 * config.width(), xavier_start())),
        query_gain_(scope["attn"]["q_norm"].declare("weight", {config.head_size}, constant(1))),
        key_gain_(scope["attn"]["k_norm"].declare("weight", {config.head_size}, constant(1))) {
    if (only_opens) return;
    output_ = mixing(scope["linear1"], config.width(), config.width(), kernel, true);
    feed_forward_ = GatedFeedForward(scope["ffn"], config, kernel);
  }

  bool only_opens() const { return !output_; }

  Opened open(const at::Tensor& tokens, const at::Tensor& condition) const {
    std::vector<at::Tensor> modulation = modulation_(condition);
    const at::Tensor mixed = qkv_(modulate(plain_norm(tokens, kNormEpsilon), modulation[0], modulation[1]));
    // Each feature's query, key and value are neighbours.
    const std::vector<at::Tensor> parts =
        mixed.unflatten(2, {heads_, -1, 3}).permute({4, 0, 2, 1, 3}).contiguous().unbind(0);
    return {.queries = placed(parts[0], query_gain_),
            .keys = placed(parts[1], key_gain_),
            .values = parts[2],
            .modulation = std::move(modulation)};
  }

  at::Tensor close(const at::Tensor& tokens, const Opened& opened, const at::Tensor& attended,
                   const at::Tensor& valid = {}) const {
    const std::vector<at::Tensor>& modulation = opened.modulation;
    const at::Tensor x = at::addcmul(tokens, modulation[2], output_(cleared(attended, valid)));
    return at::addcmul(
        x, modulation[5],
        feed_forward_(modulate(plain_norm(x, kNormEpsilon), modulation[3], modulation[4]), valid));
  }

 private:
  at::Tensor placed(const at::Tensor& heads, const at::Tensor& gain) const {
    const at::Tensor normed =
        at::rms_norm(widened(heads), {heads.size(3)}, gain, std::numeric_limits<float>::epsilon());
    return (rotary_ ? rotate(normed, heads.size(3), RotaryPairs::kNeighbours) : normed).to(heads.dtype());
  }

  std::int64_t heads_;
  bool rotary_;
  Modulation modulation_;
  Layer qkv_;
  at::Tensor query_gain_;
  at::Tensor key_gain_;
  Layer output_;
  std::function<at::Tensor(const at::Tensor&, const at::Tensor&)> feed_forward_;
};

struct JointBlock {
  Block whole;
  Stream audio_block;
  Stream text_block;

  /// Returns the audio, then the text.
  std::vector<at::Tensor> operator()(const at::Tensor& audio, const at::Tensor& text,
                                     const at::Tensor& condition, const at::Tensor& valid) const {
    return whole({audio, text, condition},
                 [this, valid](const auto& inputs) { return run(inputs[0], inputs[1], inputs[2], valid); });
  }

  std::vector<at::Tensor> run(const at::Tensor& audio, const at::Tensor& text, const at::Tensor& condition,
                              const at::Tensor& valid) const {
    const Opened heard = audio_block.open(audio, condition);
    const Opened read = text_block.open(text, condition);
    // The last block's text queries stay in, though unused, so that every parameter gets a gradient.
    const at::Tensor attended =
        attend(at::cat({heard.queries, read.queries}, 2), at::cat({heard.keys, read.keys}, 2),
               at::cat({heard.values, read.values}, 2),
               valid.defined() ? at::constant_pad_nd(valid, {0, text.size(1)}, 1) : valid);
    const std::int64_t frames = audio.size(1);
    return {audio_block.close(audio, heard, attended.slice(1, 0, frames), valid),
            text_block.only_opens() ? text : text_block.close(text, read, attended.slice(1, frames))};
  }
};

struct AudioBlock {
  Block whole;
  Stream stream;

  at::Tensor operator()(const at::Tensor& audio, const at::Tensor& condition, const at::Tensor& valid) const {
    return whole({audio, condition}, [this, valid](const auto& inputs) {
      const Opened opened = stream.open(inputs[0], inputs[1]);
      return std::vector{
          stream.close(inputs[0], opened, attend(opened.queries, opened.keys, opened.values, valid), valid)};
    })[0];
  }
};

/// While it lives, tensors can carry tangents.
class ForwardMode {
 public:
  ForwardMode() = default;
  ForwardMode(const ForwardMode&) = delete;
  ForwardMode& operator=(const ForwardMode&) = delete;
  ~ForwardMode() { torch::autograd::ForwardADLevel::release_idx(level_); }

  at::Tensor dual(const at::Tensor& value, const at::Tensor& tangent) const {
    return at::_make_dual(value, tangent, static_cast<std::int64_t>(level_));
  }
  at::Tensor tangent_of(const at::Tensor& result) const { return result._fw_grad(level_); }

 private:
  std::uint64_t level_ = torch::autograd::ForwardADLevel::get_next_idx();
};

}  // namespace

Text Text::pick(const at::Tensor& items) const {
  return {.tokens = tokens.index_select(0, items), .pooled = pooled.index_select(0, items)};
}

Text Text::repeated(std::int64_t items) const {
  return {.tokens = tokens.expand({items, -1, -1}), .pooled = pooled.expand({items, -1})};
}

Point Point::pick(const at::Tensor& items) const {
  return {.latents = latents.index_select(0, items),
          .valid = valid.defined() ? valid.index_select(0, items) : valid,
          .time = time.index_select(0, items)};
}

struct Network::Layers {
  Layer audio_input;
  GatedFeedForward audio_feed_forward;
  Layer token_input;
  Layer pooled_input;
  Layer time_input;
  /// Empty for flow matching.
  Layer earlier_input;
  std::vector<JointBlock> joint_blocks;
  std::vector<AudioBlock> audio_blocks;
  Modulation output_modulation;
  Layer output;
};

Network::Network(const Scope& scope, const NetworkConfig& config) {
  const std::int64_t width = config.width();
  const auto joint_blocks = [&] {
    std::vector<JointBlock> blocks;
    for (std::int64_t i = 0; i < config.joint_blocks; ++i) {
      const Scope inner = scope["joint_blocks"][blocks.size()];
      blocks.push_back({.whole = Block(inner),
                        .audio_block = Stream(inner["latent_block"], config, kAudioKernel),
                        .text_block = Stream(inner["text_block"], config, 1, i + 1 == config.joint_blocks)});
    }
    return blocks;
  };
  const auto audio_blocks = [&] {
    std::vector<AudioBlock> blocks;
    while (std::ssize(blocks) < config.audio_blocks) {
      const Scope inner = scope["fused_blocks"][blocks.size()];
      blocks.push_back({.whole = Block(inner), .stream = Stream(inner, config, kAudioKernel)});
    }
    return blocks;
  };
  layers_ = std::make_shared<Layers>(Layers{
      .audio_input = conv_over_time(scope["audio_input_proj"][0], config.latent_dim, width, kOuterKernel),
      .audio_feed_forward = GatedFeedForward(scope["audio_input_proj"][2], config, kOuterKernel),
      .token_input = text_projection(scope["text_input_proj"], config.text.width, config),
      .pooled_input = text_projection(scope["text_cond_proj"], config.text.pooled_width(), config),
      .time_input =
          time_embedding(scope["t_embed"], width, {.weight_start = normal(0.02), .bias_start = constant(0)}),
      .earlier_input =
          config.is_meanflow() ? time_embedding(scope["r_embed"], width, xavier_start()) : Layer(),
      .joint_blocks = joint_blocks(),
      .audio_blocks = audio_blocks(),
      .output_modulation = Modulation(scope["final_layer"]["adaLN_modulation"], width, 2),
      .output =
          conv_over_time(scope["final_layer"]["conv"], width, config.latent_dim, kOuterKernel, zeroed())});
}

bool Network::is_collective() const { return layers_->joint_blocks.front().whole.is_collective(); }

Text Network::project(const Text& features) const {
  return {.tokens = layers_->token_input(features.tokens), .pooled = layers_->pooled_input(features.pooled)};
}

at::Tensor Network::operator()(const Point& point, const at::Tensor& earlier, const Text& text) const {
  const Layers& layers = *layers_;
  const at::Tensor& valid = point.valid;
  at::Tensor condition = layers.time_input(point.time) + text.pooled;
  if (layers.earlier_input) condition = condition + layers.earlier_input(earlier);

  at::Tensor audio =
      layers.audio_feed_forward(at::selu(layers.audio_input(cleared(point.latents, valid))), valid);
  at::Tensor tokens = text.tokens;
  for (const JointBlock& block : layers.joint_blocks) {
    const std::vector<at::Tensor> streams = block(audio, tokens, condition, valid);
    audio = streams[0];
    tokens = streams[1];
  }
  for (const AudioBlock& block : layers.audio_blocks) audio = block(audio, condition, valid);
  const std::vector<at::Tensor> modulation = layers.output_modulation(condition);
  return widened(
      layers.output(cleared(modulate(plain_norm(audio, kNormEpsilon), modulation[0], modulation[1]), valid)));
}

at::Tensor Network::derivative(const Point& point, const at::Tensor& earlier, const Text& text,
                               const at::Tensor& velocity) const {
  // A norm's tangent holds the cube of its scale, which for a padded frame is beyond the range of float16.
  if (text.tokens.scalar_type() == at::kHalf) {
    const Autocast exact(at::kFloat);
    return derivative(point, earlier, {.tokens = widened(text.tokens), .pooled = widened(text.pooled)},
                      velocity);
  }
  const at::NoGradGuard no_grad;
  const ForwardMode mode;
  const Point moving{.latents = mode.dual(point.latents, velocity),
                     .valid = point.valid,
                     .time = mode.dual(point.time, at::ones_like(point.time))};
  return mode.tangent_of((*this)(moving, earlier, text));
}

}  // namespace shardwave::flow
