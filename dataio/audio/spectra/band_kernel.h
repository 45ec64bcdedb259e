#pragma once

#include <cstddef>
#include <vector>

#include "shardwave/dataio/audio/samples/planar.h"
#include "shardwave/dataio/audio/spectra/real_fft.h"

namespace shardwave {

/// From frames of a signal to the compressed sums of their spectra in bands.
struct BandKernel {
  struct Band {
    std::size_t first_bin = 0;
    std::vector<float> weights;
  };

  RealFft fft;
  /// As long as a frame.
  std::vector<float> window;
  std::size_t hop = 0;
  /// These two work within each frame, as in Kaldi.
  bool removes_mean = false;
  float preemphasis = 0;
  /// Otherwise the bands sum powers.
  bool takes_root = false;
  float under_root = 0;
  std::vector<Band> bands;
  /// The result is `log_factor * ln(max(sum + offset, floor))`, and without the logarithm if that factor is
  /// 0.
  float offset = 0;
  float floor = 0;
  float log_factor = 0;
};

/// Fills `out` as (bands, frames). `signal` has all the samples of those frames.
void run_band_kernel(const BandKernel& kernel, const float* signal, const Planar& out);

}  // namespace shardwave
