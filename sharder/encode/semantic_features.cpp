#include "shardwave/sharder/encode/semantic_features.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <numbers>
#include <utility>

#include "shardwave/dataio/arrays/cast.h"
#include "shardwave/dataio/audio/spectra/log_mel.h"
#include "shardwave/dataio/core/error.h"
#include "shardwave/dataio/core/permutation.h"
#include "shardwave/sharder/encode/frames.h"

namespace shardwave {
namespace {

// Saved centroids depend on all of these.
constexpr int kMfccRateHz = 16'000;
constexpr std::int64_t kMfccWindow = 640;
constexpr std::int64_t kMfccHop = kMfccWindow / 4;
constexpr std::int64_t kMfccBands = 40;
constexpr std::int64_t kCoefficients = 13;
/// Just above the noise of 16-bit samples.
constexpr double kMelFloor = 1e-5;

class Mfccs {
 public:
  Mfccs() {
    // The orthonormal DCT-II.
    for (std::int64_t k = 0; k < kCoefficients; ++k) {
      for (std::int64_t band = 0; band < kMfccBands; ++band) {
        const double angle = (static_cast<double>(band) + 0.5) * static_cast<double>(k) * std::numbers::pi;
        cosines_[k][band] = std::cos(angle / kMfccBands) * std::sqrt((k == 0 ? 1.0 : 2.0) / kMfccBands);
      }
    }
  }

  Array operator()(const Dataset& split, std::uint64_t row) const {
    constexpr std::int64_t kChunkFrames = 3000;
    const ClipReader clip(split.audio(), row, kMfccRateHz, 1);
    const std::int64_t frames = (clip.samples() + kMfccHop - 1) / kMfccHop;
    Array result(DType::kFloat32, {frames, 2 * kCoefficients});
    for (std::int64_t first = 0; first < frames; first += kChunkFrames) {
      const std::int64_t count = std::min(kChunkFrames, frames - first);
      // A window is centred on the middle of its hop. One more at each end gives the slopes.
      const Array audio = clip.read(((first - 1) * kMfccHop) + ((kMfccHop - kMfccWindow) / 2),
                                    ((count + 1) * kMfccHop) + kMfccWindow);
      const Array bands = mel_(audio.values<float>());
      for (std::int64_t k = 0; k < kCoefficients; ++k) {
        const std::vector<double> cepstrum = coefficient(k, bands);
        for (std::int64_t i = 0; i < count; ++i) {
          frame_in(result, first + i)[k] = static_cast<float>(cepstrum[i + 1]);
          frame_in(result, first + i)[kCoefficients + k] = static_cast<float>(cepstrum[i + 2] - cepstrum[i]);
        }
      }
    }
    return result;
  }

 private:
  std::vector<double> coefficient(std::int64_t k, const Array& bands) const {
    std::vector<double> sums(bands.shape()[1]);
    for (std::int64_t band = 0; band < kMfccBands; ++band) {
      std::ranges::transform(
          sums, frame_in(bands, band), sums.begin(),
          [weight = cosines_[k][band]](double sum, float level) { return sum + (weight * level); });
    }
    return sums;
  }

  LogMel mel_{{.sample_rate = kMfccRateHz,
               .bands = kMfccBands,
               .fft_size = kMfccWindow,
               .window_size = kMfccWindow,
               .hop = kMfccHop,
               .edges = MelSettings::Edges::kSnip,
               .power = 1,
               .log_offset = kMelFloor,
               .log_floor = 0}};
  std::array<std::array<double, kMfccBands>, kCoefficients> cosines_{};
};

template <class ReadRow>
auto row_by_row(ReadRow read_row) {
  return [read_row = std::move(read_row)](const Dataset& split, std::span<const std::uint64_t> rows) {
    std::vector<Array> frames;
    for (const std::uint64_t row : rows)
      frames.push_back(naming_row(row, [&] { return read_row(split, row); }));
    return frames;
  };
}

/// Each result is the mean of the frames that its time touches.
Array at_rate(const Array& frames, Rate from, Rate to) {
  // A token lasts so many parts, and a frame so many.
  const __int128_t token = static_cast<__int128_t>(from.frames) * to.seconds;
  const __int128_t frame = static_cast<__int128_t>(from.seconds) * to.frames;
  if (token == frame) return frames;
  const std::int64_t count = frames.shape()[0];
  Array tokens(DType::kFloat32,
               {static_cast<std::int64_t>(((count * frame) + token - 1) / token), frames.shape()[1]});
  for (std::int64_t i = 0; i < tokens.shape()[0]; ++i) {
    const auto first = static_cast<std::int64_t>(i * token / frame);
    const std::int64_t end =
        std::min(count, static_cast<std::int64_t>((((i + 1) * token) + frame - 1) / frame));
    std::vector<double> sums(frames.shape()[1]);
    for (std::int64_t j = first; j < end; ++j)
      std::ranges::transform(sums, frame_in(frames, j), sums.begin(), std::plus());
    std::ranges::transform(sums, frame_in(tokens, i).begin(), [&](double sum) {
      return static_cast<float>(sum / static_cast<double>(end - first));
    });
  }
  return tokens;
}

}  // namespace

FrameSource mfcc_frames() {
  return {2 * kCoefficients, Rate{kMfccRateHz / kMfccHop, 1}, row_by_row(Mfccs())};
}

FrameSource column_frames(const Dataset& dataset, const std::string& column) {
  const ArrayColumn& arrays = column_of_frames(dataset, column);
  return {frame_width(arrays), arrays.summary().rate,
          row_by_row([column](const Dataset& split, std::uint64_t row) {
            return cast(read_frames(split, column, row), DType::kFloat32);
          })};
}

SemanticFeatures::SemanticFeatures(FrameSource source, std::optional<Rate> rate)
    : source_(std::move(source)), rate_(rate ? rate : source_.rate) {
  if (!rate || rate->hz() <= source_.rate.value().hz()) return;
  throw UsageError({},
                   fmt::format("{} is {:g}, but the features have {:g} frames a second",
                               option("semantic_rate"), rate->hz(), source_.rate->hz()),
                   "lower it");
}

Array SemanticFeatures::of_frames(const Array& frames) const {
  return rate_ ? at_rate(frames, *source_.rate, *rate_) : frames;
}

Array SemanticFeatures::sample(const Dataset& split, std::int64_t count, RandomKey key,
                               const Observer& observer) const {
  // So that a few long rows do not stand for a large dataset.
  constexpr std::uint64_t kFewestRows = 256;
  const auto rows = static_cast<std::int64_t>(std::clamp<std::uint64_t>(split.rows(), 1, kFewestRows));
  const std::int64_t most_of_a_row = (count + rows - 1) / rows;

  std::vector<float> values;
  Progress progress{"sampling", "frames"};
  for (std::uint64_t i = 0; i < split.rows() && std::cmp_less(progress.done, count); ++i) {
    const std::uint64_t row = permute(i, split.rows(), key.with("rows"));
    const Array all = of_frames(source_.read(split, {&row, 1}).at(0));
    const std::int64_t taken = std::min(all.shape()[0], most_of_a_row);
    for (std::int64_t j = 0; j < taken; ++j) {
      const auto place = static_cast<std::int64_t>(permute(j, all.shape()[0], key.with(row)));
      std::ranges::copy(frame_in(all, place), std::back_inserter(values));
    }
    progress.done += taken;
    observer.progress(progress);
  }
  Array points(DType::kFloat32, {static_cast<std::int64_t>(progress.done), source_.width});
  std::ranges::copy(values, points.values<float>().begin());
  return points;
}

}  // namespace shardwave
