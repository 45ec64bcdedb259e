#include "shardwave/dataio/audio/spectra/log_mel.h"

#include <algorithm>
#include <cmath>
#include <numbers>

#include "shardwave/dataio/audio/spectra/sums.h"

namespace shardwave {
namespace {

std::vector<float> window_of(const MelSettings& settings) {
  using enum MelSettings::Window;
  std::vector<float> window;
  const double period = settings.window_size - (settings.window == kHann ? 0 : 1);
  for (int i = 0; i < settings.window_size; ++i) {
    const double cosine = std::cos(2 * std::numbers::pi * i / period);
    const double value = settings.window == kHamming ? 0.54 - (0.46 * cosine) : 0.5 - (0.5 * cosine);
    window.push_back(static_cast<float>(settings.window == kPovey ? std::pow(value, 0.85) : value));
  }
  return window;
}

/// Up to a factor, which no band depends on. Slaney's scale is linear below 1 kHz.
double mels_of(double hz, MelSettings::Scale scale) {
  if (scale != MelSettings::Scale::kSlaney) return std::log1p(hz / 700);
  return hz < 1000 ? hz * 15 / 1000 : 15 + (27 * std::log(hz / 1000) / std::log(6.4));
}

double hertz_of(double mels, MelSettings::Scale scale) {
  if (scale != MelSettings::Scale::kSlaney) return 700 * std::expm1(mels);
  return mels < 15 ? mels * 1000 / 15 : 1000 * std::pow(6.4, (mels - 15) / 27);
}

BandKernel::Band triangle_of(const MelSettings& settings, int index) {
  const MelSettings::Scale scale = settings.scale;
  const auto corner_hz = [&](int corner) {
    const double share = static_cast<double>(index + corner) / (settings.bands + 1);
    return hertz_of(std::lerp(mels_of(settings.low_hz, scale), mels_of(settings.top_hz(), scale), share),
                    scale);
  };
  const auto straight = [&](double hz) {
    return scale == MelSettings::Scale::kKaldi ? mels_of(hz, scale) : hz;
  };
  const double left = straight(corner_hz(0));
  const double peak = straight(corner_hz(1));
  const double right = straight(corner_hz(2));
  const double height = settings.equal_areas ? 2 / (corner_hz(2) - corner_hz(0)) : 1;
  BandKernel::Band band;
  for (int bin = 0; bin <= settings.fft_size / 2; ++bin) {
    const double place = straight(static_cast<double>(bin) * settings.sample_rate / settings.fft_size);
    const double weight = std::min((place - left) / (peak - left), (right - place) / (right - peak));
    if (weight <= 0) continue;
    if (band.weights.empty()) band.first_bin = static_cast<std::size_t>(bin);
    band.weights.push_back(static_cast<float>(weight * height));
  }
  return band;
}

BandKernel kernel_of(const MelSettings& settings) {
  using enum MelSettings::Log;
  check(settings);
  BandKernel kernel{
      .fft = RealFft(static_cast<std::size_t>(settings.fft_size)),
      .window = window_of(settings),
      .hop = static_cast<std::size_t>(settings.hop),
      .removes_mean = settings.remove_mean,
      .preemphasis = settings.preemphasis_per_frame ? static_cast<float>(settings.preemphasis) : 0,
      .takes_root = settings.power == 1,
      .under_root = static_cast<float>(settings.under_root),
      .offset = static_cast<float>(settings.log_offset),
      .floor = static_cast<float>(settings.log_floor),
      .log_factor = settings.log == kNatural   ? 1
                    : settings.log == kDecimal ? std::numbers::log10e_v<float>
                                               : 0};
  for (int band = 0; band < settings.bands; ++band) kernel.bands.push_back(triangle_of(settings, band));
  return kernel;
}

/// The sample that stands at `place` outside of a clip. Kaldi's mirror repeats the outermost one.
std::int64_t mirrored(std::int64_t place, std::int64_t length, bool repeats_edge) {
  const std::int64_t period = std::max<std::int64_t>(1, repeats_edge ? 2 * length : (2 * length) - 2);
  place = ((place % period) + period) % period;
  return place < length ? place : period - place - (repeats_edge ? 1 : 0);
}

void scale_as_whisper(const Planar& features) {
  float largest = -HUGE_VALF;
  for (int band = 0; band < features.channels; ++band)
    largest = std::max(largest, largest_of(features.channel(band)));
  for (int band = 0; band < features.channels; ++band) {
    for (float& value : features.channel(band)) value = (std::max(value, largest - 8) + 4) / 4;
  }
}

/// By the statistics of its first `valid` frames.
void standardise(std::span<float> band, std::int64_t valid, bool divides) {
  const std::span<float> counted = band.first(static_cast<std::size_t>(valid));
  if (counted.empty()) return;
  // Measured from the first value, so that a constant band becomes exactly zero.
  const float origin = band[0];
  for (float& value : band) value -= origin;
  const auto mean = static_cast<float>(sum_of(counted) / static_cast<double>(valid));
  for (float& value : band) value -= mean;
  if (!divides) return;
  const double deviation =
      std::sqrt(energy_of(counted) / static_cast<double>(std::max<std::int64_t>(1, valid - 1)));
  const auto factor = static_cast<float>(1 / (deviation + 1e-5));
  for (float& value : band) value *= factor;
}

}  // namespace

LogMel::LogMel(const MelSettings& settings) : settings_(settings), kernel_(kernel_of(settings)) {}

std::int64_t LogMel::padded_samples() const {
  return std::llround(settings_.pad_seconds * settings_.sample_rate);
}

std::int64_t LogMel::lead() const {
  using enum MelSettings::Edges;
  if (settings_.edges == kSnip) return 0;
  if (settings_.edges == kKaldi) return (settings_.window_size - settings_.hop) / 2;
  // PyTorch puts a shorter window in the middle of the FFT's frame.
  return ((settings_.fft_size - (settings_.edges == kHifigan ? settings_.hop : 0)) / 2) -
         ((settings_.fft_size - settings_.window_size) / 2);
}

std::int64_t LogMel::frames_for(std::int64_t samples) const {
  using enum MelSettings::Edges;
  const std::int64_t hop = settings_.hop;
  const std::int64_t extra = settings_.edges == kSnip      ? hop - settings_.window_size
                             : settings_.edges == kKaldi   ? hop / 2
                             : settings_.edges == kHifigan ? -((settings_.fft_size - hop) % 2)
                                                           : hop;
  return std::max<std::int64_t>(
             0, std::max(samples, padded_samples()) + extra - (settings_.drop_last ? hop : 0)) /
         hop;
}

std::int64_t LogMel::valid_frames_for(std::int64_t samples) const {
  const std::int64_t all = frames_for(samples);
  return samples < padded_samples() ? std::min(all, (samples + settings_.hop - 1) / settings_.hop) : all;
}

void LogMel::extend(std::span<const float> samples, std::span<float> out) const {
  const float preemphasis = settings_.preemphasis_per_frame ? 0 : static_cast<float>(settings_.preemphasis);
  const std::int64_t count = std::ssize(samples);
  const std::int64_t length = std::max(count, padded_samples());
  const auto at = [&](std::int64_t place) {
    if ((place < 0 || place >= length) && settings_.edges != MelSettings::Edges::kZeros)
      place = mirrored(place, length, settings_.edges == MelSettings::Edges::kKaldi);
    if (place < 0 || place >= count) return 0.0F;
    return samples[place] - (place > 0 ? preemphasis * samples[place - 1] : 0);
  };
  const std::int64_t before = lead();
  const std::int64_t inner_first = std::min(before + 1, std::ssize(out));
  const std::int64_t inner_end = std::clamp(before + count, inner_first, std::ssize(out));
  for (std::int64_t i = 0; i < inner_first; ++i) out[i] = at(i - before);
  for (std::int64_t i = inner_first; i < inner_end; ++i)
    out[i] = samples[i - before] - (preemphasis * samples[i - before - 1]);
  for (std::int64_t i = inner_end; i < std::ssize(out); ++i) out[i] = at(i - before);
}

Array LogMel::operator()(std::span<const float> samples) const {
  using enum MelSettings::Normalize;
  const std::int64_t frames = frames_for(std::ssize(samples));
  Array result(DType::kFloat32, {settings_.bands, frames});
  if (frames == 0) return result;
  const Planar features{result.values<float>().data(), settings_.bands, frames};
  // Of the frames that hold only padding, one is computed.
  const bool is_end_silent = std::ssize(samples) + settings_.fft_size < padded_samples();
  const std::int64_t computed =
      is_end_silent ? std::min(frames, ((std::ssize(samples) + lead()) / settings_.hop) + 2) : frames;

  thread_local PlanarBuffer memory;
  const std::span<float> signal =
      memory.view(1, ((computed - 1) * settings_.hop) + settings_.window_size).channel(0);
  extend(samples, signal);
  run_band_kernel(kernel_, signal.data(), features.slice(0, computed));
  if (settings_.normalize == kWhisper) scale_as_whisper(features.slice(0, computed));
  for (int index = 0; index < features.channels; ++index) {
    const std::span<float> band = features.channel(index);
    if (settings_.normalize == kPerBand || settings_.normalize == kMean)
      standardise(band.first(computed), valid_frames_for(std::ssize(samples)),
                  settings_.normalize == kPerBand);
    std::fill(band.begin() + computed, band.end(), float{band[computed - 1]});
  }
  return result;
}

}  // namespace shardwave
