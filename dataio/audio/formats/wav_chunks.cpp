#include "shardwave/dataio/audio/formats/wav_chunks.h"

#include <fmt/core.h>

#include <algorithm>
#include <string>

#include "shardwave/dataio/audio/faults.h"
#include "shardwave/dataio/audio/formats/fields.h"
#include "shardwave/dataio/audio/formats/tags.h"

namespace shardwave {
namespace {

constexpr std::uint64_t kChunkHeaderBytes = 8;
constexpr std::uint64_t kFourGibibytes = std::uint64_t{1} << 32U;

struct Fields {
  std::string bytes;
  bool big_endian = false;

  std::uint64_t at(std::size_t offset, std::size_t size) const {
    return big_endian ? big_endian_field(bytes, offset, size) : little_endian_field(bytes, offset, size);
  }
};

/// Whether a chunk that fits the file starts at `offset`, rather than samples.
bool chunk_starts_at(const ByteSource& source, std::uint64_t offset, bool big_endian) {
  const Fields header{source.read_text(offset, kChunkHeaderBytes), big_endian};
  return header.bytes.size() == kChunkHeaderBytes &&
         std::ranges::all_of(header.bytes.substr(0, 4), [](char c) { return c >= ' ' && c <= '~'; }) &&
         header.at(4, 4) <= source.size() - offset - kChunkHeaderBytes;
}

std::uint64_t true_data_bytes(const ByteSource& source, const WavChunks& wav, std::uint64_t stated) {
  const std::uint64_t present = source.size() - wav.data_offset;
  // Recorders that were stopped leave the size at 0, and programs that wrote to a pipe near its maximum.
  if (stated == 0 || is_placeholder_size(stated) || stated >> 62U != 0) {
    const bool is_true =
        stated <= present && chunk_starts_at(source, wav.data_offset + stated, wav.big_endian);
    return is_true ? stated : present;
  }
  // The size of a plain WAV file wraps around at 4 GiB.
  if (stated <= present) return stated + ((present - stated) / kFourGibibytes * kFourGibibytes);
  // Some programs count the header in.
  constexpr std::uint64_t kMaxHeaderBytes = 128;
  if (stated - present <= std::min(wav.data_offset, kMaxHeaderBytes)) return present;
  throw_truncated_audio(source, fmt::format("it holds {} of its {} bytes of audio", present, stated));
}

void take_format(const Fields& format, WavChunks& wav) {
  constexpr std::uint64_t kExtensible = 0xFFFE;
  wav.codec_tag = format.at(0, 2) == kExtensible ? format.at(24, 4) : format.at(0, 2);
  wav.channels = format.at(2, 2);
  wav.sample_rate_hz = format.at(4, 4);
  wav.block_bytes = format.at(12, 2);
  wav.sample_bits = format.at(14, 2);
}

}  // namespace

bool is_placeholder_size(std::uint64_t size) {
  constexpr std::uint64_t kHalf = kFourGibibytes / 2;
  constexpr std::uint64_t kNear = 17 << 20;
  return (size >= kHalf - kNear && size <= kHalf + 4096) ||
         (size >= kFourGibibytes - kNear && size < kFourGibibytes);
}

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
  std::optional<std::uint64_t> long_data_bytes;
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
    if (header.bytes.starts_with("ds64")) long_data_bytes = body().at(8, 8);
    if (header.bytes.starts_with("data")) {
      wav.data_offset = offset;
      wav.data_bytes =
          true_data_bytes(source, wav, size == kFourGibibytes - 1 ? long_data_bytes.value_or(size) : size);
      return wav;
    }
    offset += size + (size % 2);
  }
  return std::nullopt;
}

}  // namespace shardwave
