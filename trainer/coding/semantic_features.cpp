#include "shardwave/trainer/coding/semantic_features.h"

#include <fmt/core.h>

#include <numbers>
#include <utility>

#include "shardwave/dataio/core/error.h"
#include "shardwave/dataio/core/permutation.h"
#include "shardwave/trainer/coding/chunks.h"
#include "shardwave/trainer/coding/rows.h"

namespace shardwave {
namespace {

// Saved centroids depend on all of these.
constexpr int kSampleRateHz = 16'000;
constexpr std::int64_t kWindow = 640;
constexpr std::int64_t kHop = kWindow / 4;
constexpr std::int64_t kBands = 40;
constexpr std::int64_t kCoefficients = 13;
/// Just above the noise of 16-bit samples.
constexpr double kMelFloor = 1e-5;

constexpr Rate kUsualRate{25, 1};
constexpr std::int64_t kChunkFrames = 3000;

/// The orthonormal DCT-II.
at::Tensor dct_matrix() {
  const at::Tensor bands = at::arange(kBands, at::kDouble).unsqueeze(1) + 0.5;
  const at::Tensor cosines =
      at::cos(bands * at::arange(kCoefficients, at::kDouble) * (std::numbers::pi / kBands));
  return cosines / cosines.norm(2, 0);
}

/// Each result is the mean of the frames that its time touches.
at::Tensor at_rate(const at::Tensor& frames, Rate from, Rate to) {
  // A token lasts so many parts, and a frame so many.
  const __int128_t token = static_cast<__int128_t>(from.frames) * to.seconds;
  const __int128_t frame = static_cast<__int128_t>(from.seconds) * to.frames;
  if (token == frame || frames.size(0) == 0) return frames;
  std::vector<std::int64_t> firsts;
  std::vector<std::int64_t> ends;
  for (__int128_t start = 0; start < frames.size(0) * frame; start += token) {
    firsts.push_back(static_cast<std::int64_t>(start / frame));
    ends.push_back(std::min(frames.size(0), static_cast<std::int64_t>((start + token + frame - 1) / frame)));
  }
  const at::Tensor sums = at::constant_pad_nd(frames.cumsum(0, at::kDouble), {0, 0, 1, 0});
  const at::Tensor first = at::tensor(firsts);
  const at::Tensor end = at::tensor(ends);
  return (sums.index_select(0, end) - sums.index_select(0, first)) / (end - first).unsqueeze(1);
}

}  // namespace

SemanticFeatures::SemanticFeatures(const Dataset& dataset, std::optional<std::string> column,
                                   std::optional<Rate> rate)
    : column_(std::move(column)),
      width_(2 * kCoefficients),
      frame_rate_(Rate{kSampleRateHz / kHop, 1}),
      rate_(rate.value_or(kUsualRate)),
      mel_(kSampleRateHz, kWindow, kBands),
      cosines_(dct_matrix()) {
  if (column_) {
    const ArrayColumn& arrays = column_of_frames(dataset, *column_);
    width_ = frame_width(arrays);
    frame_rate_ = arrays.summary().rate;
    rate_ = rate ? rate : frame_rate_;
  }
  if (rate && !frame_rate_) {
    throw UsageError({.file = dataset.source()}, fmt::format("the column '{}' has no rate", *column_),
                     "give it one in a dataset.json, or leave out " + option("semantic_rate"));
  }
  if (rate && rate->hz() > frame_rate_->hz()) {
    throw UsageError({},
                     fmt::format("{} is {:g}, but the features have {:g} frames a second",
                                 option("semantic_rate"), rate->hz(), frame_rate_->hz()),
                     "lower it");
  }
}

at::Tensor SemanticFeatures::mfccs(const Dataset& split, std::uint64_t row) const {
  const ClipReader clip(split.audio(), row, kSampleRateHz, 1);
  const auto of_frames = [&](std::int64_t first, std::int64_t count) {
    // A window is centred on the middle of its hop. One more at each end gives the slopes, and the spectra
    // that reach into the mirrored ends are dropped.
    constexpr std::int64_t kMirrored = kWindow / 2 / kHop;
    const at::Tensor audio =
        clip(((first - 1) * kHop) + ((kHop - kWindow) / 2), ((count + 1) * kHop) + kWindow);
    const at::Tensor bands = mel_(audio[0].to(at::kDouble))[0].narrow(0, kMirrored, count + 2);
    const at::Tensor cepstra = at::matmul((bands + kMelFloor).log(), cosines_);
    return at::cat({cepstra.narrow(0, 1, count), cepstra.narrow(0, 2, count) - cepstra.narrow(0, 0, count)},
                   1)
        .t();
  };
  return in_chunks((clip.samples() + kHop - 1) / kHop, {.frames = kChunkFrames}, of_frames).t();
}

at::Tensor SemanticFeatures::of_row(const Dataset& split, std::uint64_t row) const {
  const at::Tensor frames = column_ ? read_frames(split, *column_, row) : mfccs(split, row);
  return (rate_ ? at_rate(frames, *frame_rate_, *rate_) : frames).to(at::kFloat).contiguous();
}

at::Tensor SemanticFeatures::sample(const Dataset& split, std::int64_t count, RandomKey key,
                                    const Observer& observer) const {
  // So that a few long rows do not stand for a large dataset.
  constexpr std::uint64_t kFewestRows = 256;
  const auto rows = static_cast<std::int64_t>(std::clamp<std::uint64_t>(split.rows(), 1, kFewestRows));
  const std::int64_t most_of_a_row = (count + rows - 1) / rows;

  std::vector<at::Tensor> parts{at::empty({0, width_}, at::kFloat)};
  Progress progress{"sampling", "frames"};
  for (std::uint64_t i = 0; i < split.rows() && std::cmp_less(progress.done, count); ++i) {
    const std::uint64_t row = permute(i, split.rows(), key.with("rows"));
    const at::Tensor all = naming_row(row, [&] { return of_row(split, row); });
    std::vector<std::int64_t> places(static_cast<std::size_t>(std::min(all.size(0), most_of_a_row)));
    for (std::size_t j = 0; j < places.size(); ++j)
      places[j] =
          static_cast<std::int64_t>(permute(j, static_cast<std::uint64_t>(all.size(0)), key.with(row)));
    parts.push_back(all.index_select(0, at::tensor(places)));
    progress.done += places.size();
    observer.progress(progress);
  }
  return at::cat(parts);
}

}  // namespace shardwave
