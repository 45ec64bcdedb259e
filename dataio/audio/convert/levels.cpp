#include "shardwave/dataio/audio/convert/levels.h"

#include <ebur128.h>
#include <fmt/core.h>

#include <cmath>
#include <mutex>
#include <vector>

#include "shardwave/dataio/core/error.h"
#include "shardwave/dataio/core/per_process.h"

namespace shardwave {

struct Levels::Meter {
  explicit Meter(const AudioFormat& format) {
    // The library fills its global tables each time.
    struct TablesLock : std::mutex {};
    const std::scoped_lock lock(of_this_process<TablesLock>());
    state = ebur128_init(static_cast<unsigned>(format.channels),
                         static_cast<unsigned long>(format.sample_rate_hz), EBUR128_MODE_I);
    if (state != nullptr) return;
    throw DataError({},
                    fmt::format("loudness cannot be measured in {} channels at {} Hz", format.channels,
                                format.sample_rate_hz),
                    fmt::format("convert them with {} and {}", option("channels"), option("sample_rate")));
  }
  Meter(const Meter&) = delete;
  Meter& operator=(const Meter&) = delete;
  ~Meter() { ebur128_destroy(&state); }

  ebur128_state* state = nullptr;
};

Levels::Levels(const AudioFormat& format, bool measures_loudness)
    : meter_(measures_loudness ? std::make_unique<Meter>(format) : nullptr),
      channels_(format.channels),
      window_frames_(std::clamp<std::int64_t>(format.sample_rate_hz / 20, 1, format.frames)) {}

Levels::~Levels() = default;

void Levels::add(const Planar& samples) {
  std::vector<float> interleaved;
  for (std::int64_t done = 0; done < samples.frames;) {
    const Planar part =
        samples.slice(done, std::min(samples.frames - done, window_frames_ - frames_in_window_));
    interleaved.resize(static_cast<std::size_t>(part.frames * channels_));
    for (int c = 0; c < channels_; ++c) {
      std::size_t at = c;
      for (const float sample : part.channel(c)) {
        peak_ = std::max(peak_, std::abs(sample));
        energy_ += double{sample} * sample;
        interleaved[at] = sample;
        at += channels_;
      }
    }
    if (meter_ && ebur128_add_frames_float(meter_->state, interleaved.data(), part.frames) != EBUR128_SUCCESS)
      throw std::bad_alloc();
    done += part.frames;
    loudest_energy_ = std::max(loudest_energy_, energy_);
    frames_in_window_ = (frames_in_window_ + part.frames) % window_frames_;
    if (frames_in_window_ == 0) energy_ = 0;
  }
}

double Levels::peak_db() const { return 20 * std::log10(double{peak_}); }

double Levels::loudest_db() const {
  return 10 * std::log10(loudest_energy_ / static_cast<double>(window_frames_ * channels_));
}

double Levels::loudness_lufs() const {
  double lufs = -HUGE_VAL;
  if (meter_) ebur128_loudness_global(meter_->state, &lufs);
  return lufs;
}

}  // namespace shardwave
