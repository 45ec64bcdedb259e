#include "shardwave/trainer/recipes/codec/discriminators.h"

#include "shardwave/trainer/nn/block.h"
#include "shardwave/trainer/nn/layers.h"
#include "shardwave/trainer/nn/spectral.h"

namespace shardwave {
namespace {

/// Convolutions with leaky ReLUs, whose every output is a feature map.
class FeatureStack {
 public:
  FeatureStack(const Scope& scope, const std::vector<Conv2dShape>& shapes) {
    for (const Conv2dShape& shape : shapes)
      convolutions_.push_back(conv2d(scope[convolutions_.size()][0], shape));
  }

  explicit FeatureStack(std::vector<Layer> convolutions) : convolutions_(std::move(convolutions)) {}

  /// Appends the maps to `features` and returns the last.
  at::Tensor operator()(at::Tensor x, std::vector<at::Tensor>& features) const {
    constexpr double kSlope = 0.1;
    for (const Layer& convolution : convolutions_) {
      x = convolution(x);
      features.push_back(at::leaky_relu_(x, kSlope));
    }
    return x;
  }

 private:
  std::vector<Layer> convolutions_;
};

std::vector<Conv2dShape> period_layers(const std::vector<std::int64_t>& widths) {
  std::vector<Conv2dShape> shapes;
  std::int64_t inputs = 1;
  for (const std::int64_t width : widths) {
    shapes.push_back({.inputs = inputs, .outputs = width, .kernel = {5, 1}, .stride = {3, 1}});
    inputs = width;
  }
  shapes.back().stride = {1, 1};
  return shapes;
}

/// Folds the signal into rows of one period, and convolves down the columns.
class PeriodDiscriminator {
 public:
  PeriodDiscriminator(const Scope& scope, std::int64_t period, const std::vector<std::int64_t>& widths)
      : period_(period),
        stack_(scope["convs"], period_layers(widths)),
        to_logits_(conv2d(scope["conv_post"], {.inputs = widths.back(), .outputs = 1, .kernel = {3, 1}})) {}

  Verdict operator()(const at::Tensor& signals) const {
    // Like the published model, this adds a whole row where none is needed.
    const at::Tensor padded = at::reflection_pad1d(signals, {0, period_ - (signals.size(1) % period_)});
    Verdict verdict;
    verdict.logits = to_logits_(stack_(padded.view({signals.size(0), 1, -1, period_}), verdict.features));
    return verdict;
  }

 private:
  std::int64_t period_;
  FeatureStack stack_;
  Layer to_logits_;
};

FeatureStack scale_stack(const Scope& scope, const std::vector<std::int64_t>& widths) {
  std::vector<Layer> layers{
      grouped_conv1d(scope[0][0], {.inputs = 1, .outputs = widths[0], .kernel = 15}, 1)};
  for (std::size_t i = 1; i < widths.size(); ++i) {
    const bool is_last = i + 1 == widths.size();
    const Conv1dShape shape{
        .inputs = widths[i - 1], .outputs = widths[i], .kernel = is_last ? 5 : 41, .stride = is_last ? 1 : 4};
    layers.push_back(
        grouped_conv1d(scope[i][0], shape, is_last ? 1 : shape.inputs / DiscriminatorConfig::kGroupWidth));
  }
  return FeatureStack(std::move(layers));
}

/// Convolves the waveform at a lower sample rate.
class ScaleDiscriminator {
 public:
  ScaleDiscriminator(const Scope& scope, int sample_rate_hz, std::int64_t divisor,
                     const std::vector<std::int64_t>& widths)
      : downsample_(sample_rate_hz, sample_rate_hz / divisor),
        stack_(scale_stack(scope["convs"], widths)),
        to_logits_(
            grouped_conv1d(scope["conv_post"], {.inputs = widths.back(), .outputs = 1, .kernel = 3}, 1)) {}

  Verdict operator()(const at::Tensor& signals) const {
    Verdict verdict;
    verdict.logits = to_logits_(stack_(downsample_(signals).unsqueeze(1), verdict.features));
    return verdict;
  }

 private:
  SincDownsampler downsample_;
  FeatureStack stack_;
  Layer to_logits_;
};

std::vector<FeatureStack> band_stacks(const Scope& scope, const DiscriminatorConfig& config) {
  const std::int64_t width = config.band_width;
  const Conv2dShape first{.inputs = 2, .outputs = width, .kernel = {3, 9}};
  const Conv2dShape halving{.inputs = width, .outputs = width, .kernel = {3, 9}, .stride = {1, 2}};
  const Conv2dShape last{.inputs = width, .outputs = width, .kernel = {3, 3}};
  std::vector<FeatureStack> stacks;
  for (std::size_t band = 0; band + 1 < config.band_edges.size(); ++band) {
    stacks.emplace_back(scope[band], std::vector{first, halving, halving, halving, last});
  }
  return stacks;
}

/// Looks at the complex spectrogram, with weights of its own for each band of frequencies.
class BandDiscriminator {
 public:
  BandDiscriminator(const Scope& scope, std::int64_t fft_size, const DiscriminatorConfig& config)
      : stft_(fft_size),
        edges_(config.edge_bins(fft_size)),
        stacks_(band_stacks(scope["band_convs"], config)),
        to_logits_(
            conv2d(scope["conv_post"], {.inputs = config.band_width, .outputs = 1, .kernel = {3, 3}})) {}

  Verdict operator()(const at::Tensor& signals) const {
    // One frame for each hop that the signal reaches into.
    const std::int64_t hop = stft_.hop();
    const std::int64_t margin = 3 * hop / 2;
    const at::Tensor spectra = stft_(signals, margin, margin + ((hop - (signals.size(1) % hop)) % hop));
    const at::Tensor picture = at::view_as_real(spectra).permute({0, 3, 1, 2});

    Verdict verdict;
    std::vector<at::Tensor> bands;
    bands.reserve(stacks_.size());
    for (std::size_t band = 0; band < stacks_.size(); ++band) {
      bands.push_back(stacks_[band](picture.slice(3, edges_[band], edges_[band + 1]), verdict.features));
    }
    verdict.logits = to_logits_(at::cat(bands, 3));
    return verdict;
  }

 private:
  Stft stft_;
  std::vector<std::int64_t> edges_;
  std::vector<FeatureStack> stacks_;
  Layer to_logits_;
};

using Judge = std::function<Verdict(const at::Tensor&)>;

Judge judge_as_block(const Scope& scope, Judge judge) {
  const Block::Function flattened = [judge = std::make_shared<Judge>(std::move(judge))](const auto& inputs) {
    Verdict verdict = (*judge)(inputs[0]);
    verdict.features.push_back(verdict.logits);
    return verdict.features;
  };
  return [block = Block(scope), flattened](const at::Tensor& signals) {
    Verdict verdict{.features = block({signals}, flattened)};
    verdict.logits = verdict.features.back();
    verdict.features.pop_back();
    return verdict;
  };
}

}  // namespace

Discriminators::Discriminators(const Scope& scope, const DiscriminatorConfig& config, int sample_rate_hz) {
  const Scope list = scope["discriminators"];
  for (const std::int64_t period : config.periods) {
    judges_.emplace_back(PeriodDiscriminator(list[judges_.size()], period, config.period_widths));
  }
  for (const std::int64_t divisor : config.rates) {
    judges_.emplace_back(
        ScaleDiscriminator(list[judges_.size()], sample_rate_hz, divisor, config.scale_widths));
  }
  for (const std::int64_t fft_size : config.fft_sizes) {
    judges_.emplace_back(BandDiscriminator(list[judges_.size()], fft_size, config));
  }
  for (std::size_t i = 0; i < judges_.size(); ++i) judges_[i] = judge_as_block(list[i], judges_[i]);
}

std::vector<Verdict> Discriminators::operator()(const at::Tensor& audio) const {
  // Offset and level are taken out, so that neither gives a fake away.
  constexpr double kPeak = 0.8;
  const at::Tensor centred = (audio - audio.mean(2, /*keepdim=*/true)).flatten(0, 1);
  const at::Tensor signals = kPeak * centred / (centred.abs().amax(1, /*keepdim=*/true) + 1e-9);
  std::vector<Verdict> verdicts;
  verdicts.reserve(judges_.size());
  for (const auto& judge : judges_) verdicts.push_back(judge(signals));
  return verdicts;
}

}  // namespace shardwave
