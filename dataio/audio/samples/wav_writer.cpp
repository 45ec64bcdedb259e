#include "shardwave/dataio/audio/samples/wav_writer.h"

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <limits>

#include "shardwave/dataio/core/error.h"
#include "shardwave/dataio/io/file_system.h"

namespace shardwave {
namespace {

std::string wav_header(const std::filesystem::path& path, const Planar& samples, int sample_rate_hz,
                       PcmEncoding encoding, std::string_view mark = {}) {
  const PcmLayout layout = layout_of(encoding);
  const bool is_float = layout.type == PcmLayout::Type::kFloat;
  const std::uint64_t frame_bytes =
      std::uint64_t{layout.sample_bytes} * static_cast<unsigned>(samples.channels);
  const std::uint64_t data_bytes = frame_bytes * static_cast<std::uint64_t>(samples.frames);
  const std::uint64_t format_bytes = is_float ? 18 : 16;
  if (data_bytes > std::numeric_limits<std::uint32_t>::max() - 128) {
    throw UsageError({.file = path}, "a WAV file cannot hold more than 4 GiB", "write a shorter part");
  }

  std::string header;
  const auto put = [&](std::uint64_t value, std::size_t size) {
    header += text_of(record_bytes(value).first(size));
  };
  header += "RIFF";
  put(20 + format_bytes + mark.size() + data_bytes, 4);
  header += "WAVEfmt ";
  put(format_bytes, 4);
  put(is_float ? 3 : 1, 2);
  put(static_cast<unsigned>(samples.channels), 2);
  put(static_cast<unsigned>(sample_rate_hz), 4);
  put(frame_bytes * static_cast<unsigned>(sample_rate_hz), 4);
  put(frame_bytes, 2);
  put(std::uint64_t{8} * layout.sample_bytes, 2);
  put(0, format_bytes - 16);
  header += mark;
  header += "data";
  put(data_bytes, 4);
  return header;
}

void write_samples(const std::filesystem::path& path, const std::string& header, const Planar& samples,
                   PcmEncoding encoding) {
  AtomicFile file(real_file_system(), path);
  file.append(bytes_of(header));
  file.append(bytes_of(encode_pcm(samples, encoding).bytes));
  file.commit();
}

}  // namespace

PcmEncoding unclipped_encoding(const Planar& samples) {
  for (int c = 0; c < samples.channels; ++c) {
    if (std::ranges::any_of(samples.channel(c), [](float sample) { return std::abs(sample) > 1; }))
      return PcmEncoding::kFloat32;
  }
  return PcmEncoding::kPcm16;
}

std::string encode_wav(const Planar& samples, int sample_rate_hz, PcmEncoding encoding) {
  const std::string header = wav_header({}, samples, sample_rate_hz, encoding);
  return header + encode_pcm(samples, encoding).bytes;
}

void write_marked_wav(const std::filesystem::path& path, const Planar& samples, int sample_rate_hz,
                      PcmEncoding encoding) {
  write_samples(path, wav_header(path, samples, sample_rate_hz, encoding, kWavSoftwareChunk), samples,
                encoding);
}

}  // namespace shardwave
