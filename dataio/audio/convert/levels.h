#pragma once

#include <memory>

#include "shardwave/dataio/audio/samples/decoder.h"

namespace shardwave {

/// Measures a clip that arrives in order.
class Levels {
 public:
  /// Loudness takes much longer than the rest.
  Levels(const AudioFormat& format, bool measures_loudness);
  Levels(const Levels&) = delete;
  Levels& operator=(const Levels&) = delete;
  ~Levels();

  void add(const Planar& samples);

  // All are minus infinity for silence.
  double peak_db() const;
  /// The root mean square of the loudest 50 ms.
  double loudest_db() const;
  /// Integrated, as in EBU R128. A clip under 400 ms has none.
  double loudness_lufs() const;

 private:
  struct Meter;
  std::unique_ptr<Meter> meter_;
  int channels_;
  std::int64_t window_frames_;
  float peak_ = 0;
  double loudest_energy_ = 0;
  double energy_ = 0;
  std::int64_t frames_in_window_ = 0;
};

}  // namespace shardwave
