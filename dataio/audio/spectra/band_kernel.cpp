#include "shardwave/dataio/audio/spectra/band_kernel.h"

#include <algorithm>
#include <array>

#include "shardwave/dataio/audio/spectra/fft_lanes.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "shardwave/dataio/audio/spectra/band_kernel.cpp"
#include <hwy/foreach_target.h>
// Only after that header, which includes this file again.
#include <hwy/contrib/math/math-inl.h>
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace shardwave::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;

using Tag = hn::CappedTag<float, kFftLanes>;

/// Lanes past the last frame repeat it.
void deal_frames(const BandKernel& kernel, const float* signal, std::size_t count, float* frames) {
  const std::size_t length = kernel.window.size();
  std::array<const float*, kFftLanes> starts{};
  for (std::size_t lane = 0; lane < kFftLanes; ++lane)
    starts[lane] = signal + (std::min(lane, count - 1) * kernel.hop);
  deal_to_lanes(starts, length, frames);
  std::fill(frames + (length * kFftLanes), frames + (kernel.fft.size() * kFftLanes), 0.0F);
}

/// This and the next three take one vector of each row.
hn::Vec<Tag> mean_of_frames(const float* frames, std::size_t length) {
  const Tag d;
  const auto at = [&](std::size_t i) HWY_ATTR { return hn::Load(d, frames + (i * kFftLanes)); };
  auto sum = hn::Zero(d);
  std::size_t i = 0;
  // In fours, so that few additions wait for the one before.
  for (; i + 4 <= length; i += 4)
    sum = hn::Add(sum, hn::Add(hn::Add(at(i), at(i + 1)), hn::Add(at(i + 2), at(i + 3))));
  for (; i < length; ++i) sum = hn::Add(sum, at(i));
  return hn::Div(sum, hn::Set(d, static_cast<float>(length)));
}

void shape_frames(const BandKernel& kernel, float* frames) {
  const Tag d;
  const auto mean = kernel.removes_mean ? mean_of_frames(frames, kernel.window.size()) : hn::Zero(d);
  const auto preemphasis = hn::Set(d, kernel.preemphasis);
  auto previous = hn::Sub(hn::Load(d, frames), mean);
  for (const float weight : kernel.window) {
    const auto sample = hn::Sub(hn::Load(d, frames), mean);
    hn::Store(hn::Mul(hn::NegMulAdd(previous, preemphasis, sample), hn::Set(d, weight)), d, frames);
    previous = sample;
    frames += kFftLanes;
  }
}

void measure_bins(const BandKernel& kernel, const float* spectrum, float* levels) {
  const Tag d;
  const auto under_root = hn::Set(d, kernel.under_root);
  const bool takes_root = kernel.takes_root;
  for (std::size_t bin = 0, bins = kernel.fft.bins(); bin < bins; ++bin) {
    const auto real = hn::Load(d, spectrum + (bin * kFftPoint));
    const auto imaginary = hn::Load(d, spectrum + (bin * kFftPoint) + kFftLanes);
    const auto power = hn::MulAdd(real, real, hn::Mul(imaginary, imaginary));
    hn::Store(takes_root ? hn::Sqrt(hn::Add(power, under_root)) : power, d, levels + (bin * kFftLanes));
  }
}

void sum_bands(const BandKernel& kernel, const float* levels, const Planar& out) {
  const Tag d;
  alignas(64) std::array<float, kFftLanes> last{};
  for (int index = 0; index < out.channels; ++index) {
    const BandKernel::Band& band = kernel.bands[index];
    const float* level = levels + (band.first_bin * kFftLanes);
    auto sum = hn::Set(d, kernel.offset);
    for (const float weight : band.weights) {
      sum = hn::MulAdd(hn::Load(d, level), hn::Set(d, weight), sum);
      level += kFftLanes;
    }
    sum = hn::Max(sum, hn::Set(d, kernel.floor));
    if (kernel.log_factor != 0) sum = hn::Mul(hn::Log(d, sum), hn::Set(d, kernel.log_factor));
    const bool is_full = static_cast<std::size_t>(out.frames) >= hn::Lanes(d);
    hn::StoreU(sum, d, is_full ? out.channel(index).data() : last.data());
    if (!is_full) std::copy_n(last.begin(), out.frames, out.channel(index).begin());
  }
}

void run_frames(const BandKernel& kernel, const float* signal, const Planar& out, float* work, float* spare) {
  const auto count = static_cast<std::size_t>(out.frames);
  deal_frames(kernel, signal, count, work);
  for (std::size_t lane = 0; lane < kFftLanes; lane += hn::Lanes(Tag())) shape_frames(kernel, work + lane);
  const float* spectrum = kernel.fft.forward(work, spare);
  float* levels = spectrum == work ? spare : work;
  for (std::size_t lane = 0; lane < count; lane += hn::Lanes(Tag())) {
    measure_bins(kernel, spectrum + lane, levels + lane);
    sum_bands(kernel, levels + lane,
              out.slice(static_cast<std::int64_t>(lane), static_cast<std::int64_t>(count - lane)));
  }
}

}  // namespace
}  // namespace shardwave::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace shardwave {

HWY_EXPORT(run_frames);

void run_band_kernel(const BandKernel& kernel, const float* signal, const Planar& out) {
  thread_local PlanarBuffer memory;
  const Planar buffers = memory.view(2, static_cast<std::int64_t>(kernel.fft.buffer_floats()));
  constexpr auto kLanes = static_cast<std::int64_t>(kFftLanes);
  for (std::int64_t first = 0; first < out.frames; first += kLanes) {
    HWY_DYNAMIC_DISPATCH(run_frames)
    (kernel, signal + (first * kernel.hop), out.slice(first, std::min(kLanes, out.frames - first)),
     buffers.channel(0).data(), buffers.channel(1).data());
  }
}

}  // namespace shardwave
#endif
