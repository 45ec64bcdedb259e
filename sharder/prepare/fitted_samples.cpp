#include "shardwave/sharder/prepare/fitted_samples.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <cstring>
#include <string_view>
#include <utility>

#include "shardwave/dataio/audio/audio_file.h"
#include "shardwave/dataio/audio/samples/pcm.h"
#include "shardwave/dataio/audio/samples/pcm16_kernel.h"
#include "shardwave/dataio/columns/file_table.h"

namespace shardwave {
namespace {

/// Parts of this size stay in the CPU's cache.
constexpr std::size_t kPartSamples = 1U << 14U;
constexpr float kLargest16Bits = 32767 * 0x1p-15F;
/// Below it, the factor that brings a clip to full scale is no float.
constexpr float kFaintestPeak = 0x1p-100F;

using FloatPart = std::array<float, kPartSamples>;

Planar as_one_channel(std::span<float> samples) { return {samples.data(), 1, std::ssize(samples)}; }

/// Passes all of `spool` in parts of at most kPartSamples.
template <class Take>
void for_each_part(const Spool& spool, std::size_t sample_bytes, const Take& take) {
  spool.for_each_chunk([&](Bytes bytes) {
    for (std::size_t at = 0; at < bytes.size(); at += kPartSamples * sample_bytes)
      take(bytes.subspan(at, std::min(bytes.size() - at, kPartSamples * sample_bytes)));
  });
}

template <class Take>
void for_each_float_part(const Spool& spool, const Take& take) {
  FloatPart floats{};
  for_each_part(spool, sizeof(float), [&](Bytes bytes) {
    std::memcpy(floats.data(), bytes.data(), bytes.size());
    take(std::span(floats).first(bytes.size() / sizeof(float)));
  });
}

float peak_of(const Spool& floats) {
  // Magnitudes are ordered like their bits, and a maximum of integers is vectorised.
  std::int32_t peak = 0;
  for_each_float_part(floats, [&](std::span<const float> part) {
    std::int32_t own = 0;
    for (const float sample : part) own = std::max(own, std::bit_cast<std::int32_t>(sample) & INT32_MAX);
    peak = std::max(peak, own);
  });
  return std::bit_cast<float>(peak);
}

bool fits_16_bits(std::span<const float> samples) {
  // Adding 1.5 * 2^8 rounds to a multiple of 2^-15. There is no early exit, so that the loop is vectorised.
  constexpr float kShift = 0x1.8p8F;
  unsigned misfits = 0;
  for (const float sample : samples) {
    misfits |= static_cast<unsigned>((sample + kShift) - kShift != sample) |
               static_cast<unsigned>(sample < -1) | static_cast<unsigned>(sample > kLargest16Bits);
  }
  return misfits == 0;
}

}  // namespace

FittedSamples::FittedSamples(const AudioFormat& format, bool must_be_exact,
                             std::filesystem::path spool_folder)
    : format_(format), must_be_exact_(must_be_exact), folder_(std::move(spool_folder)), samples_(folder_) {
  samples_.reserve(static_cast<std::uint64_t>(format.frames * format.channels) * 2);
}

void FittedSamples::add(const Planar& samples) {
  const auto at_once = static_cast<std::int64_t>(kPartSamples) / samples.channels;
  for (std::int64_t first = 0; first < samples.frames; first += at_once) {
    const Planar part = samples.slice(first, std::min(at_once, samples.frames - first));
    for (int c = 0; c < part.channels && !has_floats_; ++c) {
      if (!fits_16_bits(part.channel(c))) widen();
    }
    samples_.append(
        bytes_of(encode_pcm(part, has_floats_ ? PcmEncoding::kFloat32 : PcmEncoding::kPcm16).bytes));
  }
}

void FittedSamples::widen() {
  Spool floats(folder_);
  floats.reserve(static_cast<std::uint64_t>(format_.frames * format_.channels) * sizeof(float));
  FloatPart buffer{};
  for_each_part(samples_, 2, [&](Bytes bytes) {
    const std::span part = std::span(buffer).first(bytes.size() / 2);
    from_pcm16(bytes.data(), as_one_channel(part));
    floats.append(std::as_bytes(part));
  });
  samples_ = std::move(floats);
  has_floats_ = true;
}

EncodedCell FittedSamples::finish() && {
  const float peak = has_floats_ && !must_be_exact_ ? peak_of(samples_) : 0;
  if (peak < kFaintestPeak)
    return {.bytes = std::move(samples_), .format = format_, .needs_pcm = has_floats_};
  // A power of two scales exactly, and leaves the peak in the upper half of the range: 90.3 dB above the
  // error.
  int exponent = 0;
  if (std::frexp(peak, &exponent) > kLargest16Bits) ++exponent;
  EncodedCell cell{
      .bytes = Spool(folder_), .format = format_, .form = {.exponent = exponent}, .needs_pcm = exponent != 0};
  cell.bytes.reserve(samples_.size() / 2);
  const float scale = std::ldexp(1.0F, -exponent);
  for_each_float_part(samples_, [&](std::span<float> part) {
    for (float& sample : part) sample *= scale;
    cell.bytes.append(bytes_of(encode_pcm(as_one_channel(part), PcmEncoding::kPcm16).bytes));
  });
  return cell;
}

bool is_lossy(const AudioColumn& audio, std::uint64_t row) {
  const auto loses = [](std::string_view codec) {
    constexpr auto kLossy = std::to_array<std::string_view>(
        {"mp1", "mp2", "mp3", "vorbis", "opus", "aac", "ac3", "eac3", "wmav", "wmapro", "amr", "speex"});
    return std::ranges::any_of(kLossy, [&](std::string_view name) { return codec.starts_with(name); });
  };
  if (audio.files() != nullptr && audio.stored_as() == CellEncoding::kAudioFile)
    return loses(AudioScan(audio.files()->scan(row)).codec);
  return std::ranges::all_of(audio.summary().codecs, [&](const auto& codec) { return loses(codec.first); });
}

}  // namespace shardwave
