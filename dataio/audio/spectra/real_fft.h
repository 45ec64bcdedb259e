#pragma once

#include <complex>
#include <cstddef>
#include <vector>

namespace shardwave {

/// So many signals are transformed at once, one in each lane of the CPU's vectors.
inline constexpr std::size_t kFftLanes = 16;
/// The floats of one complex value of all signals: the real parts, and then the imaginary ones.
inline constexpr std::size_t kFftPoint = 2 * kFftLanes;

/// Fourier transforms of real signals of an even size. It is quickest if that has only small factors.
/// Immutable.
class RealFft {
 public:
  explicit RealFft(std::size_t size);

  std::size_t size() const { return size_; }
  std::size_t bins() const { return (size_ / 2) + 1; }
  /// The floats in each buffer that the calls below take, which is aligned for any vector.
  std::size_t buffer_floats() const { return bins() * kFftPoint; }

  /// From samples as (size, lanes) to a spectrum as (bins, 2, lanes). Overwrites both buffers, and returns
  /// the one that has the result.
  float* forward(float* samples, float* spare) const;
  /// The way back, which gives the samples times size() / 2.
  float* inverse(float* spectrum, float* spare) const;

  /// One pass of Stockham's algorithm, over the complex signals of half the size.
  struct Pass {
    std::size_t radix = 0;
    std::size_t groups = 0;
    std::size_t stride = 0;
    /// By group and output, and unless the radix is 4 by input too.
    std::vector<std::complex<float>> weights;
  };

 private:
  float* run_passes(float* from, float* to, bool is_inverse) const;

  std::size_t size_;
  std::vector<Pass> passes_;
  /// What parts the spectra of the even and the odd samples.
  std::vector<std::complex<float>> parting_;
};

}  // namespace shardwave
