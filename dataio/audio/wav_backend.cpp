#include <algorithm>
#include <cstring>
#include <limits>
#include <utility>

#include "shardwave/dataio/audio/backend.h"
#include "shardwave/dataio/audio/pcm.h"

namespace shardwave {
namespace {

constexpr std::uint64_t kChunkHeaderBytes = 8;
constexpr std::uint64_t kUnknownSize = 0xFFFFFFFF;

/// The integers in the start of a chunk. Those beyond its end are 0.
struct Fields {
  std::string bytes;
  bool big_endian = false;

  std::uint64_t at(std::size_t offset, std::size_t size) const {
    std::uint64_t value = 0;
    for (std::size_t i = 0; i < size && offset + size <= bytes.size(); ++i) {
      value = value << 8U | static_cast<unsigned char>(bytes[offset + (big_endian ? i : size - 1 - i)]);
    }
    return value;
  }
};

/// Whether a chunk that fits the file starts at `offset`, rather than samples.
bool chunk_starts_at(const ByteSource& source, std::uint64_t offset, bool big_endian) {
  const Fields header{source.read_text(offset, kChunkHeaderBytes), big_endian};
  return header.bytes.size() == kChunkHeaderBytes &&
         std::ranges::all_of(header.bytes.substr(0, 4), [](char c) { return c >= ' ' && c <= '~'; }) &&
         header.at(4, 4) <= source.size() - offset - kChunkHeaderBytes;
}

std::optional<BackendScan> describe(const Fields& format, std::uint64_t data_offset,
                                    std::uint64_t data_bytes) {
  constexpr std::uint64_t kInteger = 1;
  constexpr std::uint64_t kFloat = 3;
  constexpr std::uint64_t kExtensible = 0xFFFE;
  const std::uint64_t tag = format.at(0, 2) == kExtensible ? format.at(24, 4) : format.at(0, 2);
  const std::uint64_t channels = format.at(2, 2);
  const std::uint64_t frame_bytes = format.at(12, 2);
  const std::uint64_t width = (format.at(14, 2) + 7) / 8;
  // Other codecs, and headers that contradict themselves, are left to libsndfile.
  const bool supported = (tag == kInteger && width <= 8) || (tag == kFloat && (width == 4 || width == 8));
  if (!supported || frame_bytes == 0 || frame_bytes != channels * width) return std::nullopt;

  PcmLayout layout{.offset = data_offset,
                   .sample_bytes = static_cast<std::uint32_t>(width),
                   .big_endian = static_cast<std::uint16_t>(format.big_endian)};
  if (tag == kFloat) layout.type = PcmLayout::Type::kFloat;
  if (width == 1) layout.type = PcmLayout::Type::kUnsigned;
  const std::uint64_t rate_hz = std::min<std::uint64_t>(format.at(4, 4), std::numeric_limits<int>::max());
  return BackendScan{.format = {.frames = static_cast<std::int64_t>(data_bytes / frame_bytes),
                                .sample_rate_hz = static_cast<int>(rate_hz),
                                .channels = static_cast<int>(channels)},
                     .codec = codec_name(layout),
                     .hints = std::string(text_of(record_bytes(layout)))};
}

std::optional<BackendScan> scan_wav(const ByteSourcePtr& source) {
  const std::string head = source->read_text(0, 12);
  const bool big_endian = head.starts_with("RIFX");
  if (!head.ends_with("WAVE") || !(big_endian || head.starts_with("RIFF") || head.starts_with("RF64"))) {
    return std::nullopt;
  }
  Fields format;
  std::uint64_t long_data_bytes = std::numeric_limits<std::uint64_t>::max();
  constexpr int kMaxChunks = 10'000;
  std::uint64_t offset = head.size();
  for (int chunk = 0; chunk < kMaxChunks && offset + kChunkHeaderBytes <= source->size(); ++chunk) {
    const Fields header{source->read_text(offset, kChunkHeaderBytes), big_endian};
    std::uint64_t size = header.at(4, 4);
    offset += kChunkHeaderBytes;
    const auto body = [&] {
      return Fields{source->read_text(offset, std::min<std::uint64_t>(size, 40)), big_endian};
    };
    if (header.bytes.starts_with("fmt ")) format = body();
    if (header.bytes.starts_with("ds64")) long_data_bytes = body().at(8, 8);
    if (header.bytes.starts_with("data")) {
      // Recorders that were stopped, and programs that wrote to a pipe, leave the size at 0 or at its
      // maximum.
      if (size == kUnknownSize) size = long_data_bytes;
      if (size == 0 && !chunk_starts_at(*source, offset, big_endian)) size = source->size();
      return describe(format, offset, std::min(size, source->size() - offset));
    }
    offset += size + (size % 2);
  }
  return std::nullopt;
}

std::unique_ptr<AudioDecoder> open_wav(ByteSourcePtr source, const AudioFormat& format,
                                       std::string_view hints) {
  PcmLayout layout;
  std::memcpy(&layout, hints.data(), std::min(hints.size(), sizeof layout));
  return open_pcm(std::move(source), format, layout);
}

}  // namespace

const AudioBackend kWavBackend{.scan = scan_wav, .open = open_wav};

}  // namespace shardwave
