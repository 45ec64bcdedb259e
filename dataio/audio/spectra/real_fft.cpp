#include "shardwave/dataio/audio/spectra/real_fft.h"

#include <algorithm>
#include <numbers>
#include <span>
#include <utility>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "shardwave/dataio/audio/spectra/real_fft.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace shardwave::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;

using Tag = hn::CappedTag<float, kFftLanes>;
using Vector = hn::Vec<Tag>;

/// `to_imaginary` leads from a real part to its imaginary one. Exchanging the two inverts the transform.
HWY_INLINE void store_product(Vector real, Vector imaginary, std::complex<float> weight, float* out,
                              std::ptrdiff_t to_imaginary) {
  const Tag d;
  const Vector cosine = hn::Set(d, weight.real());
  const Vector sine = hn::Set(d, weight.imag());
  hn::Store(hn::NegMulAdd(imaginary, sine, hn::Mul(real, cosine)), d, out);
  hn::Store(hn::MulAdd(imaginary, cosine, hn::Mul(real, sine)), d, out + to_imaginary);
}

HWY_INLINE void combine_four(const float* in, std::size_t in_step, const std::complex<float>* weights,
                             float* out, std::size_t out_step, std::ptrdiff_t to_imaginary) {
  const Tag d;
  const auto real = [&](std::size_t i) HWY_ATTR { return hn::Load(d, in + (i * in_step)); };
  const auto imaginary = [&](std::size_t i)
                             HWY_ATTR { return hn::Load(d, in + (i * in_step) + to_imaginary); };
  const Vector even_sum_re = hn::Add(real(0), real(2));
  const Vector even_sum_im = hn::Add(imaginary(0), imaginary(2));
  const Vector even_gap_re = hn::Sub(real(0), real(2));
  const Vector even_gap_im = hn::Sub(imaginary(0), imaginary(2));
  const Vector odd_sum_re = hn::Add(real(1), real(3));
  const Vector odd_sum_im = hn::Add(imaginary(1), imaginary(3));
  const Vector odd_gap_re = hn::Sub(real(1), real(3));
  const Vector odd_gap_im = hn::Sub(imaginary(1), imaginary(3));
  hn::Store(hn::Add(even_sum_re, odd_sum_re), d, out);
  hn::Store(hn::Add(even_sum_im, odd_sum_im), d, out + to_imaginary);
  store_product(hn::Add(even_gap_re, odd_gap_im), hn::Sub(even_gap_im, odd_gap_re), weights[1],
                out + out_step, to_imaginary);
  store_product(hn::Sub(even_sum_re, odd_sum_re), hn::Sub(even_sum_im, odd_sum_im), weights[2],
                out + (2 * out_step), to_imaginary);
  store_product(hn::Sub(even_gap_re, odd_gap_im), hn::Add(even_gap_im, odd_gap_re), weights[3],
                out + (3 * out_step), to_imaginary);
}

HWY_INLINE void combine_any(std::size_t radix, const float* in, std::size_t in_step,
                            const std::complex<float>* weights, float* out, std::size_t out_step,
                            std::ptrdiff_t to_imaginary) {
  const Tag d;
  for (std::size_t output = 0; output < radix; ++output, out += out_step) {
    Vector sum_re = hn::Zero(d);
    Vector sum_im = hn::Zero(d);
    for (std::size_t input = 0; input < radix; ++input, ++weights) {
      const Vector real = hn::Load(d, in + (input * in_step));
      const Vector imaginary = hn::Load(d, in + (input * in_step) + to_imaginary);
      const Vector cosine = hn::Set(d, weights->real());
      const Vector sine = hn::Set(d, weights->imag());
      sum_re = hn::NegMulAdd(imaginary, sine, hn::MulAdd(real, cosine, sum_re));
      sum_im = hn::MulAdd(imaginary, cosine, hn::MulAdd(real, sine, sum_im));
    }
    hn::Store(sum_re, d, out);
    hn::Store(sum_im, d, out + to_imaginary);
  }
}

void run_pass(const RealFft::Pass& pass, const float* from, float* to, std::ptrdiff_t to_imaginary) {
  const std::size_t radix = pass.radix;
  const std::size_t out_step = pass.stride * kFftPoint;
  const std::size_t in_step = pass.groups * out_step;
  for (std::size_t group = 0; group < pass.groups; ++group) {
    const std::complex<float>* weights = &pass.weights[group * (radix == 4 ? 4 : radix * radix)];
    for (std::size_t point = 0; point < out_step; point += kFftPoint) {
      for (std::size_t lane = 0; lane < kFftLanes; lane += hn::Lanes(Tag())) {
        const float* in = from + (group * out_step) + point + lane;
        float* out = to + (group * radix * out_step) + point + lane;
        if (radix == 4) {
          combine_four(in, in_step, weights, out, out_step, to_imaginary);
        } else {
          combine_any(radix, in, in_step, weights, out, out_step, to_imaginary);
        }
      }
    }
  }
}

/// Between the spectrum of the complex signal and that of the real one. Conjugate weights lead back.
void part_halves(std::span<const std::complex<float>> weights, float sine_sign, float* values,
                 std::size_t last) {
  const Tag d;
  const Vector half = hn::Set(d, 0.5F);
  for (std::size_t bin = 0; bin < weights.size(); ++bin) {
    const Vector cosine = hn::Set(d, 0.5F * weights[bin].real());
    const Vector sine = hn::Set(d, 0.5F * sine_sign * weights[bin].imag());
    for (std::size_t lane = 0; lane < kFftLanes; lane += hn::Lanes(d)) {
      float* low = values + (bin * kFftPoint) + lane;
      float* high = values + ((last - bin) * kFftPoint) + lane;
      const Vector sum_re = hn::Add(hn::Load(d, low), hn::Load(d, high));
      const Vector sum_im = hn::Sub(hn::Load(d, low + kFftLanes), hn::Load(d, high + kFftLanes));
      const Vector gap_re = hn::Sub(hn::Load(d, low), hn::Load(d, high));
      const Vector gap_im = hn::Add(hn::Load(d, low + kFftLanes), hn::Load(d, high + kFftLanes));
      const Vector turned_re = hn::NegMulAdd(gap_im, sine, hn::Mul(gap_re, cosine));
      const Vector turned_im = hn::MulAdd(gap_im, cosine, hn::Mul(gap_re, sine));
      hn::Store(hn::MulSub(sum_re, half, turned_re), d, high);
      hn::Store(hn::NegMulAdd(sum_im, half, turned_im), d, high + kFftLanes);
      hn::Store(hn::MulAdd(sum_re, half, turned_re), d, low);
      hn::Store(hn::MulAdd(sum_im, half, turned_im), d, low + kFftLanes);
    }
  }
}

}  // namespace
}  // namespace shardwave::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace shardwave {
namespace {

std::complex<float> root_of_unity(std::size_t power, std::size_t order) {
  return std::complex<float>(std::polar(
      1.0, -2 * std::numbers::pi * static_cast<double>(power % order) / static_cast<double>(order)));
}

std::size_t next_radix(std::size_t points) {
  if (points % 4 == 0) return 4;
  std::size_t factor = 2;
  while (points % factor != 0) ++factor;
  return factor;
}

}  // namespace

HWY_EXPORT(run_pass);
HWY_EXPORT(part_halves);

RealFft::RealFft(std::size_t size) : size_(size) {
  for (std::size_t points = size / 2; points > 1; points /= passes_.back().radix) {
    const std::size_t radix = next_radix(points);
    Pass& pass = passes_.emplace_back(Pass{radix, points / radix, size / 2 / points});
    for (std::size_t group = 0; group < pass.groups; ++group) {
      for (std::size_t output = 0; output < radix; ++output) {
        for (std::size_t input = 0; input < (radix == 4 ? 1 : radix); ++input)
          pass.weights.push_back(root_of_unity(output * (group + (input * pass.groups)), points));
      }
    }
  }
  // A quarter turn further, since the odd samples were the imaginary parts.
  for (std::size_t bin = 0; bin <= size / 4; ++bin)
    parting_.push_back(root_of_unity((4 * bin) + size, 4 * size));
}

float* RealFft::run_passes(float* from, float* to, bool is_inverse) const {
  const std::ptrdiff_t real = is_inverse ? kFftLanes : 0;
  for (const Pass& pass : passes_) {
    HWY_DYNAMIC_DISPATCH(run_pass)(pass, from + real, to + real, std::ptrdiff_t{kFftLanes} - (2 * real));
    std::swap(from, to);
  }
  return from;
}

float* RealFft::forward(float* samples, float* spare) const {
  float* spectrum = run_passes(samples, spare, false);
  std::copy_n(spectrum, kFftPoint, spectrum + (size_ / 2 * kFftPoint));
  HWY_DYNAMIC_DISPATCH(part_halves)(parting_, 1, spectrum, size_ / 2);
  return spectrum;
}

float* RealFft::inverse(float* spectrum, float* spare) const {
  HWY_DYNAMIC_DISPATCH(part_halves)(parting_, -1, spectrum, size_ / 2);
  return run_passes(spectrum, spare, true);
}

}  // namespace shardwave
#endif
