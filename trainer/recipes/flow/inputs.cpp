#include "shardwave/trainer/recipes/flow/inputs.h"

#include <fmt/format.h>

#include "shardwave/dataio/arrays/array_file.h"
#include "shardwave/dataio/arrays/to_float32.h"
#include "shardwave/dataio/channel_statistics.h"
#include "shardwave/dataio/dataset.h"
#include "shardwave/trainer/device/device.h"
#include "shardwave/trainer/nn/arrays.h"
#include "shardwave/trainer/nn/dense.h"
#include "shardwave/trainer/recipes/shared/spread_rows.h"

namespace shardwave::flow {
namespace {

constexpr std::uint64_t kMostRowsMeasured = 100'000;
// The tokens after the 256 bytes.
constexpr std::int64_t kEnd = 256;
constexpr std::int64_t kPadding = 257;
constexpr std::int64_t kContextBytes = 5;

/// The only tensor of `file`. Axes of length 1 are not compared.
at::Tensor read_tensor(const std::filesystem::path& file, const char* key, at::IntArrayRef shape) {
  const at::Tensor values = tensor_of(to_float32(ArrayFile(open_file(file)).read()));
  Shape wanted = shape.vec();
  std::erase(wanted, 1);
  if (values.squeeze().sizes() != wanted) {
    throw UsageError({.file = file},
                     fmt::format("holds a tensor of ({}), but the model takes ({}) from {}",
                                 fmt::join(values.sizes(), ", "), fmt::join(shape, ", "), key),
                     "name the file that goes with this data");
  }
  if (!values.isfinite().all().item<bool>())
    throw DataError({.file = file}, "holds values that are not finite",
                    fmt::format("fix it, or unset {}", key));
  return values.reshape(shape);
}

/// Each channel's mean and deviation over all frames.
std::pair<at::Tensor, at::Tensor> measure(std::span<const LoaderSource> sources, const std::string& name,
                                          std::int64_t channels) {
  const at::Tensor mean = at::zeros({channels}, at::kDouble);
  const at::Tensor squares = at::zeros({channels}, at::kDouble);
  double frames = 0;
  for_spread_rows(sources, kMostRowsMeasured,
                  [&](const Dataset& dataset, std::uint64_t number, double weight) {
                    const auto& column = dataset.arrays(name);
                    const at::Tensor row = tensor_of(to_float32(column.read(number, local_storage())))
                                               .movedim(column.summary().time_axis, 0)
                                               .to(at::kDouble);
                    if (row.dim() != 2 || row.size(1) != channels || row.size(0) == 0 ||
                        !row.isfinite().all().item<bool>())
                      return;
                    // Welford's update, for a row at a time.
                    const at::Tensor offsets = (row - mean) * weight;
                    frames += weight * static_cast<double>(row.size(0));
                    mean.add_(offsets.sum(0) / frames);
                    squares.add_((offsets * (row - mean)).sum(0));
                  });
  if (frames == 0) {
    throw DataError({.file = sources[0].dataset.source()},
                    fmt::format("no row of the column '{}' can be read", name),
                    "`shardwave verify` names the faults");
  }
  return {mean, (squares / frames).clamp_min(0).sqrt()};
}

}  // namespace

LatentScale::LatentScale(const Scope& scope, std::int64_t channels)
    : mean_(scope.frozen().declare("latent_mean", {1, 1, channels}, constant(0))),
      deviation_(scope.frozen().declare("latent_std", {1, 1, channels}, constant(1))) {}

void LatentScale::learn(const Config& config, std::span<const LoaderSource> sources) const {
  const Files& files = config.files;
  const std::int64_t channels = mean_.numel();
  const auto statistics_of = [&](const std::string& column) {
    if (files.statistics.empty()) return measure(sources, column, channels);
    const ChannelStatistics stored =
        read_channel_statistics(files.statistics, column, static_cast<std::size_t>(channels));
    return std::pair(at::tensor(stored.mean), at::tensor(stored.deviation));
  };
  at::Tensor mean;
  at::Tensor deviation;
  if (!files.latent_mean.empty()) {
    mean = read_tensor(files.latent_mean, "data.latent_mean", {channels});
    deviation = read_tensor(files.latent_deviation, "data.latent_std", {channels});
    if (deviation.min().item<double>() < 0) {
      throw DataError({.file = files.latent_deviation}, "holds a negative deviation",
                      "check that data.latent_mean and data.latent_std are not exchanged");
    }
  } else {
    std::tie(mean, deviation) = statistics_of(config.columns.mean);
  }
  if (config.statistics_of_draws && !config.columns.deviation.empty()) {
    const auto [usual, spread] = statistics_of(config.columns.deviation);
    deviation = (deviation.square() + usual.square() + spread.square()).sqrt();
  }
  mean_.copy_(mean);
  // A channel that never changes is only shifted.
  deviation_.copy_(deviation.masked_fill(deviation <= 1e-7 * mean.abs(), 1));
}

TextFeatures::TextFeatures(const Scope& scope, const TextConfig& config, Columns columns)
    : config_(config), columns_(std::move(columns)) {
  if (config.is_learned()) {
    byte_table_ = scope["text_embedding"]["bytes"].declare("weight", {kPadding + 1, config.width}, normal(1));
    context_ = conv_over_time(scope["text_embedding"]["context"], config.width, config.width, kContextBytes);
  } else {
    empty_tokens_ = scope.frozen().declare("empty_string_feat", {config.tokens, config.width}, constant(0));
    empty_pooled_ = scope.frozen().declare("empty_string_feat_c", {config.pooled_width()}, constant(0));
  }
}

void TextFeatures::learn(const Files& files) const {
  if (config_.is_learned()) return;
  if (!files.empty_text_features.empty())
    empty_tokens_.copy_(
        read_tensor(files.empty_text_features, "data.empty_text_features", empty_tokens_.sizes()));
  const Shape shape{config_.stored_pooled_width};
  const at::Tensor stored = files.empty_pooled_text.empty()
                                ? at::zeros(shape, at::kFloat)
                                : read_tensor(files.empty_pooled_text, "data.empty_pooled_text", shape);
  empty_pooled_.copy_(pooled(empty_tokens_, stored.to(empty_tokens_.device())));
}

at::Tensor TextFeatures::pooled(const at::Tensor& tokens, const at::Tensor& stored) const {
  if (config_.pooling == Pooling::kStored) return stored;
  return config_.pooling == Pooling::kTokenMean ? tokens.mean(-2) : at::cat({tokens.mean(-2), stored}, -1);
}

Text TextFeatures::of(const Batch& batch) const {
  if (config_.is_learned()) return of(batch.texts.at(columns_.text));
  const at::Tensor tokens = input(batch, columns_.text_features);
  return {.tokens = tokens,
          .pooled = pooled(tokens,
                           columns_.pooled_text.empty() ? at::Tensor() : input(batch, columns_.pooled_text))};
}

Text TextFeatures::of(std::span<const std::string> texts) const {
  const auto length = static_cast<std::size_t>(config_.tokens);
  std::vector<std::int64_t> tokens;
  for (const std::string& text : texts) {
    const std::size_t end = tokens.size() + length;
    for (const char byte : std::string_view(text).substr(0, length - 1))
      tokens.push_back(static_cast<unsigned char>(byte));
    tokens.push_back(kEnd);
    tokens.resize(end, kPadding);
  }
  const at::Tensor indices = to_device(at::tensor(tokens)).view({-1, config_.tokens});
  const at::Tensor bytes = at::embedding(byte_table_, indices);
  // Without their context, the mean could not tell texts of the same letters apart.
  const at::Tensor features = bytes + at::silu(context_(bytes));
  const at::Tensor counted = (indices != kPadding).unsqueeze(2);
  return {.tokens = features, .pooled = (features * counted).sum(1) / counted.sum(1)};
}

Text TextFeatures::empty() const {
  if (config_.is_learned()) return of(std::vector<std::string>(1));
  return {.tokens = empty_tokens_.unsqueeze(0), .pooled = empty_pooled_.unsqueeze(0)};
}

}  // namespace shardwave::flow
