#pragma once

#include <cstdint>
#include <filesystem>
#include <string>
#include <vector>

#include "shardwave/dataio/audio/samples/decoder.h"
#include "shardwave/dataio/audio/samples/pcm.h"

namespace shardwave::test {

/// Samples in memory, channel after channel.
struct Clip {
  AudioFormat format;
  std::vector<float> samples = std::vector<float>(static_cast<std::size_t>(format.frames * format.channels));

  Planar planar() { return {samples.data(), format.channels, format.frames}; }
  /// With zeros where it runs past the end.
  Clip slice(std::int64_t first, std::int64_t frames) const;
  bool operator==(const Clip&) const = default;
};

/// Seeded white noise whose samples 16 bits hold exactly.
Clip noise(const AudioFormat& format, std::uint64_t seed);

std::unique_ptr<AudioDecoder> decoder_of(Clip clip);
Clip read_clip(AudioDecoder& decoder, std::int64_t first, std::int64_t frames);
Clip read_all(AudioDecoder& decoder);

/// Creates the folders above it too.
void save_wav(const std::filesystem::path& path, Clip clip, PcmEncoding encoding = PcmEncoding::kPcm16);

/// Fills a folder with WAVs of noise, each `growth` frames longer than the last, and returns them in row
/// order.
std::vector<Clip> save_noise_folder(const std::filesystem::path& folder, int count, AudioFormat first,
                                    std::int64_t growth);

}  // namespace shardwave::test
