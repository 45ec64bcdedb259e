#include "shardwave/dataio/audio/spectra/convolution.h"

#include <algorithm>
#include <array>
#include <bit>
#include <utility>
#include <vector>

#include "shardwave/dataio/audio/samples/planar.h"
#include "shardwave/dataio/audio/spectra/fft_lanes.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "shardwave/dataio/audio/spectra/convolution.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

// Partitioned overlap-save. The lanes of an FFT hold the parts of the response, or blocks of the signal that
// follow each other.
HWY_BEFORE_NAMESPACE();
namespace shardwave::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;

/// Each block becomes the sum of the blocks up to it, times the parts of the response. `history` has the
/// earlier and the present blocks of each row of `spectra`, side by side.
void apply_parts(const float* response, std::size_t parts, std::size_t bins, float* history, float* spectra) {
  const hn::CappedTag<float, kFftLanes> d;
  for (std::size_t row = 0; row < 2 * bins; ++row) {
    float* both = history + (row * kFftPoint);
    for (std::size_t lane = 0; lane < kFftLanes; lane += hn::Lanes(d)) {
      hn::Store(hn::Load(d, both + kFftLanes + lane), d, both + lane);
      hn::Store(hn::Load(d, spectra + (row * kFftLanes) + lane), d, both + kFftLanes + lane);
    }
  }
  for (std::size_t bin = 0; bin < bins; ++bin) {
    const float* weights = response + (bin * kFftPoint);
    for (std::size_t lane = 0; lane < kFftLanes; lane += hn::Lanes(d)) {
      const float* present = history + (2 * bin * kFftPoint) + kFftLanes + lane;
      auto sum_re = hn::Zero(d);
      auto sum_im = hn::Zero(d);
      for (std::size_t part = 0; part < parts; ++part) {
        const auto real = hn::LoadU(d, present - part);
        const auto imaginary = hn::LoadU(d, present + kFftPoint - part);
        const auto weight_re = hn::Set(d, weights[part]);
        const auto weight_im = hn::Set(d, weights[kFftLanes + part]);
        sum_re = hn::NegMulAdd(imaginary, weight_im, hn::MulAdd(real, weight_re, sum_re));
        sum_im = hn::MulAdd(imaginary, weight_re, hn::MulAdd(real, weight_im, sum_im));
      }
      hn::Store(sum_re, d, spectra + (bin * kFftPoint) + lane);
      hn::Store(sum_im, d, spectra + (bin * kFftPoint) + kFftLanes + lane);
    }
  }
}

}  // namespace
}  // namespace shardwave::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace shardwave {
namespace {

/// Its tables take longer to make than a clip takes to convolve.
const RealFft& fft_of_size(std::size_t size) {
  thread_local std::vector<RealFft> made;
  const auto found = std::ranges::find(made, size, &RealFft::size);
  return found != made.end() ? *found : made.emplace_back(size);
}

/// Gives each lane `length` samples, each lane's beginning a `block` after the last one's.
void deal_blocks(const float* samples, std::size_t block, std::size_t length, float* out) {
  std::array<const float*, kFftLanes> starts{};
  for (std::size_t lane = 0; lane < kFftLanes; ++lane) starts[lane] = samples + (lane * block);
  deal_to_lanes(starts, length, out);
}

}  // namespace

HWY_EXPORT(apply_parts);

void convolve(std::span<float> signal, std::span<const float> response, std::size_t shift) {
  if (signal.empty()) return;
  response = response.first(std::min(response.size(), signal.size() + shift));
  const std::size_t block =
      std::max<std::size_t>(256, std::bit_ceil((response.size() + kFftLanes - 1) / kFftLanes));
  const RealFft& fft = fft_of_size(2 * block);
  const std::size_t floats = fft.buffer_floats();
  const std::size_t group = kFftLanes * block;
  const std::size_t end = shift + signal.size();
  const std::size_t padded = block + ((end + group - 1) / group * group);

  thread_local PlanarBuffer memory;
  float* parts = memory.view(1, static_cast<std::int64_t>((5 * floats) + padded)).data;
  float* history = parts + floats;
  float* work = history + (2 * floats);
  float* spare = work + floats;
  float* dry = spare + floats;
  std::fill(history, dry + block, 0.0F);
  std::fill(std::ranges::copy(signal, dry + block).out, dry + padded, 0.0F);

  std::ranges::copy(response, spare);
  deal_blocks(spare, block, block, work);
  const float* spectra = fft.forward(work, spare);
  std::transform(spectra, spectra + floats, parts,
                 [scale = 1 / static_cast<float>(block)](float value) { return value * scale; });

  for (std::size_t first = 0; first < end; first += group) {
    deal_blocks(dry + first, block, 2 * block, work);
    float* blocks = fft.forward(work, spare);
    HWY_DYNAMIC_DISPATCH(apply_parts)(parts, (response.size() + block - 1) / block, fft.bins(), history,
                                      blocks);
    const float* wet = fft.inverse(blocks, blocks == work ? spare : work) + (block * kFftLanes);
    for (std::size_t lane = 0; lane < kFftLanes; ++lane) {
      const std::size_t start = first + (lane * block);
      for (std::size_t i = std::max(start, shift); i < std::min(start + block, end); ++i)
        signal[i - shift] = wet[((i - start) * kFftLanes) + lane];
    }
  }
}

}  // namespace shardwave
#endif
