#include "shardwave/trainer/recipes/nar/nar_transformer.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "shardwave/trainer/device/device.h"
#include "shardwave/trainer/nn/block.h"
#include "shardwave/trainer/nn/precision.h"
#include "shardwave/trainer/nn/transformer.h"

namespace shardwave {
namespace {

using Indices = std::vector<std::int64_t>;

constexpr double kStartDeviation = 0.02;

DenseOptions small_start(bool bias = true) {
  return {.bias = bias, .weight_start = normal(kStartDeviation), .bias_start = constant(0)};
}

at::Tensor table(const Scope& scope, std::int64_t rows, std::int64_t width) {
  return scope.declare("weight", {rows, width}, normal(kStartDeviation));
}

/// RMSNorm, but for the epsilon, which bounds the length and is not added to its square.
Layer length_norm(const Scope& scope, std::int64_t width) {
  return [gamma = scope.declare("gamma", {width}, constant(1)),
          root = std::sqrt(static_cast<double>(width))](const at::Tensor& x) {
    return x * (root / at::linalg_vector_norm(x, 2, -1, /*keepdim=*/true).clamp_min(1e-5)) * gamma;
  };
}

auto block(const Scope& scope, const NarTransformerConfig& config) {
  const std::int64_t inner = config.heads * config.head_size;
  const Layer attention_norm = length_norm(scope["attention_ln"], config.width);
  const Layer qkv = linear(scope["attention"], config.width, 3 * inner, small_start(/*bias=*/false));
  const Layer attention_output = linear(scope["attention_output"], inner, config.width, small_start());
  const Layer mlp_norm = length_norm(scope["mlp_ln"], config.width);
  const Layer mlp_input = linear(scope["mlp_input"], config.width, config.feedforward, small_start());
  const Layer mlp_output = linear(scope["mlp_output"], config.feedforward, config.width, small_start());
  const auto run = [=](const at::Tensor& tokens, const at::Tensor& valid,
                       const std::optional<Noise>& dropout) {
    const std::vector<at::Tensor> thirds =
        split_heads(qkv(attention_norm(tokens)), 3 * config.heads).chunk(3, 1);
    const at::Tensor mixed = tokens + attention_output(attend(thirds[0], thirds[1], thirds[2], valid));
    const at::Tensor hidden = at::gelu(mlp_input(mlp_norm(mixed)));
    return mixed + mlp_output(dropout ? dropout->dropout("dropout", hidden, config.dropout) : hidden);
  };
  return [run, whole = Block(scope)](const at::Tensor& tokens, const at::Tensor& valid,
                                     const std::optional<Noise>& dropout) {
    return whole({tokens}, [&run, valid, dropout](const auto& inputs) {
      return std::vector{run(inputs[0], valid, dropout)};
    })[0];
  };
}

/// Says for each place of the padded sequences which row of two tables is added there, so that a batch of any
/// size takes two look-ups. Row 0 of both is zero.
struct SequencePlan {
  /// The rows are: zero, the end mark, the levels, all text tokens, all frames.
  Indices contents;
  /// The rows are: zero, the positions of text, those of audio.
  Indices positions;
  Indices text_tokens;
  Indices lengths;
  /// The places of the continuations' frames.
  Indices outputs;
  std::int64_t text_positions = 0;
  std::int64_t audio_positions = 0;

  SequencePlan(const std::vector<Utterance>& utterances, std::int64_t level_count) {
    constexpr std::int64_t kEndRow = 1;
    for (const Utterance& item : utterances) {
      text_tokens.insert(text_tokens.end(), item.text.begin(), item.text.end());
      lengths.push_back(std::ssize(item.text) + item.codes.size(0) + 3);
      text_positions = std::max<std::int64_t>(text_positions, std::ssize(item.text) + 1);
      audio_positions = std::max(audio_positions, item.codes.size(0) + 1);
    }
    const auto add_part = [this](std::int64_t& next_row, std::int64_t count, std::int64_t first_position) {
      for (std::int64_t i = 0; i <= count; ++i) {
        contents.push_back(i < count ? next_row++ : kEndRow);
        positions.push_back(first_position + i);
      }
    };
    const auto longest = static_cast<std::size_t>(std::ranges::max(lengths));
    std::int64_t next_token = kEndRow + level_count + 1;
    std::int64_t next_frame = next_token + std::ssize(text_tokens);
    for (const Utterance& item : utterances) {
      const std::size_t end = contents.size() + longest;
      add_part(next_token, std::ssize(item.text), 1);
      for (std::int64_t frame = item.prompt_frames; frame < item.codes.size(0); ++frame)
        outputs.push_back(std::ssize(contents) + frame);
      add_part(next_frame, item.codes.size(0), 1 + text_positions);
      contents.push_back(kEndRow + item.level);
      contents.resize(end);
      positions.resize(end);
    }
  }
};

}  // namespace

NarTransformer::NarTransformer(const Scope& scope, const NarTransformerConfig& config)
    : config_(config),
      text_table_(table(scope["text_embedding"], config.text_vocabulary, config.width)),
      code_table_(table(scope["audio_embedding"],
                        config.codebook_size * (config.share_code_table ? 1 : config.codebooks),
                        config.width)),
      text_positions_(table(scope["positional_embedding_text"], config.positions, config.width)),
      audio_positions_(table(scope["positional_embedding_audio"], config.positions, config.width)),
      end_(table(scope["eos_embedding"], 1, config.width)),
      levels_(table(scope["codec_index_embedding"], config.codebooks - 1, config.width)),
      output_norm_(length_norm(scope["transformer"]["output_norm"], config.width)),
      prediction_(linear(scope["prediction"], config.width, config.codebook_size, small_start())) {
  for (std::size_t i = 0; std::cmp_less(i, config.layers); ++i)
    blocks_.emplace_back(block(scope["transformer"]["layers"][i], config));
}

at::Tensor NarTransformer::embed_frames(const std::vector<Utterance>& utterances) const {
  std::vector<at::Tensor> codes;
  Indices seen;
  for (const Utterance& item : utterances) {
    codes.push_back(item.codes);
    seen.insert(seen.end(), static_cast<std::size_t>(item.prompt_frames), config_.codebooks);
    seen.insert(seen.end(), static_cast<std::size_t>(item.codes.size(0) - item.prompt_frames), item.level);
  }
  const at::Tensor counts = at::tensor(seen, at::kLong);
  const std::int64_t table_stride = config_.share_code_table ? 0 : config_.codebook_size;
  const at::Tensor rows = at::cat(codes) + (at::arange(config_.codebooks, at::kLong) * table_stride);
  return std::get<0>(at::embedding_bag(code_table_,
                                       to_device(rows.masked_select(within(counts, config_.codebooks))),
                                       to_device(counts.cumsum(0) - counts)));
}

at::Tensor NarTransformer::operator()(const std::vector<Utterance>& utterances, const Noise* dropout) const {
  const SequencePlan plan(utterances, levels_.size(0));
  const auto on_device = [](const Indices& indices) { return to_device(at::tensor(indices, at::kLong)); };
  const at::Tensor zero = at::zeros_like(end_);
  const at::Tensor contents =
      at::cat({zero, end_, levels_, at::embedding(text_table_, on_device(plan.text_tokens)),
               embed_frames(utterances)});
  const at::Tensor positions = at::cat({zero, text_positions_.narrow(0, 0, plan.text_positions),
                                        audio_positions_.narrow(0, 0, plan.audio_positions)});
  at::Tensor tokens = (at::embedding(contents, on_device(plan.contents)) +
                       at::embedding(positions, on_device(plan.positions)))
                          .unflatten(0, {std::ssize(utterances), -1});

  // A mask rules out the fastest kernels of attention.
  const bool is_padded = std::ranges::min(plan.lengths) < tokens.size(1);
  const at::Tensor valid =
      config_.mask_padding && is_padded ? within(on_device(plan.lengths), tokens.size(1)) : at::Tensor();
  for (std::size_t i = 0; i < blocks_.size(); ++i)
    tokens = blocks_[i](tokens, valid, dropout != nullptr ? std::optional(dropout->with(i)) : std::nullopt);
  return widened(prediction_(output_norm_(tokens.flatten(0, 1).index_select(0, on_device(plan.outputs)))));
}

}  // namespace shardwave
