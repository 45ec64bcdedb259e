#include "shardwave/dataio/audio/headers/wav_chunks.h"

#include <algorithm>
#include <string>

#include "shardwave/dataio/audio/headers/fields.h"
#include "shardwave/dataio/audio/headers/tags.h"

namespace shardwave {
namespace {

constexpr std::uint64_t kChunkHeaderBytes = 8;
/// RF64 has this for a size that its chunk "ds64" holds.
constexpr std::uint64_t kSeeLongSize = 0xFFFF'FFFF;

struct Fields {
  std::string bytes;
  bool big_endian = false;

  std::uint64_t at(std::size_t offset, std::size_t size) const {
    return big_endian ? big_endian_field(bytes, offset, size) : little_endian_field(bytes, offset, size);
  }
};

void take_format(const Fields& format, WavChunks& wav) {
  constexpr std::uint64_t kExtensible = 0xFFFE;
  wav.codec_tag = format.at(0, 2) == kExtensible ? format.at(24, 4) : format.at(0, 2);
  wav.channels = format.at(2, 2);
  wav.sample_rate_hz = format.at(4, 4);
  wav.block_bytes = format.at(12, 2);
  wav.sample_bits = format.at(14, 2);
  wav.channel_mask = format.at(0, 2) == kExtensible ? format.at(20, 4) : 0;
}

SampleChunk wav_samples(const WavChunks& wav, std::uint64_t offset, std::uint64_t bytes) {
  const std::uint64_t last_byte = (std::max<std::uint64_t>(1, wav.sample_bits) - 1) / 8;
  return {.style = {.big_endian = wav.big_endian},
          .offset = offset,
          .stated_bytes = bytes,
          .block_bytes = std::max<std::uint64_t>(1, wav.block_bytes),
          .top_byte = wav.big_endian ? 0 : last_byte,
          .size_offset = offset - 4};
}

}  // namespace

std::optional<WavChunks> find_wav_chunks(const ByteSource& source) {
  std::uint64_t offset = 0;
  std::string head = source.read_text(offset, 12);
  if (head.starts_with("ID3")) {
    offset = after_leading_tags(source);
    head = source.read_text(offset, 12);
  }
  WavChunks wav{.big_endian = head.starts_with("RIFX")};
  const bool is_long = head.starts_with("RF64") || head.starts_with("BW64");
  if (!has_text_at(head, 8, "WAVE") || !(wav.big_endian || is_long || head.starts_with("RIFF"))) {
    return std::nullopt;
  }
  const std::uint64_t riff_offset = offset + kChunkHeaderBytes;
  std::uint64_t riff_bytes = Fields{head, wav.big_endian}.at(4, 4);
  std::optional<Chunk> long_sizes;
  constexpr int kMaxChunks = 10'000;
  offset += head.size();
  for (int chunk = 0; chunk < kMaxChunks && offset + kChunkHeaderBytes <= source.size(); ++chunk) {
    const Fields header{source.read_text(offset, kChunkHeaderBytes), wav.big_endian};
    const std::uint64_t size = header.at(4, 4);
    offset += kChunkHeaderBytes;
    const auto body = [&] {
      return Fields{source.read_text(offset, std::min<std::uint64_t>(size, 40)), wav.big_endian};
    };
    if (header.bytes.starts_with("fmt ")) take_format(body(), wav);
    if (header.bytes.starts_with("ds64")) long_sizes = {offset, size};
    if (header.bytes.starts_with("data")) {
      wav.samples = wav_samples(wav, offset, size);
      if (long_sizes && size == kSeeLongSize) {
        const Fields sizes{long_sizes->head(source, 16), wav.big_endian};
        riff_bytes = sizes.at(0, 8);
        wav.samples.stated_bytes = sizes.at(8, 8);
        wav.samples.size_offset = long_sizes->offset + 8;
      }
      wav.samples.stated_file_end = riff_offset + riff_bytes;
      return wav;
    }
    offset += size + (size % 2);
  }
  return std::nullopt;
}

}  // namespace shardwave
