#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "shardwave/dataio/audio/backend.h"
#include "shardwave/dataio/audio/codecs/mpeg_codec.h"
#include "shardwave/dataio/audio/faults.h"
#include "shardwave/dataio/audio/formats/fields.h"
#include "shardwave/dataio/audio/formats/read_window.h"
#include "shardwave/dataio/audio/formats/tags.h"
#include "shardwave/dataio/audio/formats/wav_chunks.h"
#include "shardwave/dataio/audio/hints.h"

namespace shardwave {
namespace {

// Any two bytes in a few thousand look like a header, so only a chain of packets is believed.
constexpr int kChainAtStart = 3;
constexpr int kChainAmongJunk = 6;
constexpr std::uint64_t kMaxLeadingJunkBytes = 64 << 10;

/// What an encoder states in a first packet that holds no audio.
struct InfoPacket {
  std::uint64_t packets = 0;
  std::int64_t lead_frames = 0;
  std::int64_t trailing_frames = 0;
};

std::optional<InfoPacket> parse_info_packet(std::string_view packet, const MpegHeader& header) {
  if (header.layer != 3) return std::nullopt;
  if (has_text_at(packet, 36, "VBRI")) return InfoPacket{.packets = big_endian_field(packet, 50, 4)};
  std::size_t at = kMpegHeaderBytes + header.side_bytes;
  if (!has_text_at(packet, at, "Xing") && !has_text_at(packet, at, "Info")) return std::nullopt;
  const std::uint64_t present = big_endian_field(packet, at + 4, 4);
  at += 8;
  InfoPacket info{.packets = (present & 1U) != 0 ? big_endian_field(packet, at, 4) : 0};
  for (const auto& [flag, size] : {std::pair{1U, 4U}, {2U, 4U}, {4U, 100U}, {8U, 4U}}) {
    if ((present & flag) != 0) at += size;
  }
  if (has_text_at(packet, at, "LAME") || has_text_at(packet, at, "Lav")) {
    constexpr std::int64_t kDecoderDelay = 529;
    const auto gaps = static_cast<std::int64_t>(big_endian_field(packet, at + 21, 3));
    info.lead_frames = (gaps >> 12) + kDecoderDelay;
    info.trailing_frames = std::max<std::int64_t>(0, (gaps & 0xFFF) - kDecoderDelay);
  }
  return info;
}

/// Walks from header to header, since no length that the file states or implies can be trusted.
class MpegScanner {
 public:
  MpegScanner(const ByteSource& source, std::uint64_t begin, std::uint64_t end)
      : source_(source), offset_(begin), end_(end) {}

  std::optional<BackendScan> scan_from_start() {
    window_.read_ahead_to(offset_ + 8192);  // Most files that come by here are of other formats.
    skip_tags_and_padding();
    measure_free_format();
    return chain_starts_at(offset_, kChainAtStart) ? std::optional(walk()) : std::nullopt;
  }

  std::optional<BackendScan> scan_past_junk() {
    const std::optional<std::uint64_t> start = find_chain(std::min(end_, offset_ + kMaxLeadingJunkBytes));
    if (!start) return std::nullopt;
    offset_ = *start;
    return walk();
  }

 private:
  std::optional<MpegHeader> header_at(std::uint64_t offset) {
    if (offset + kMpegHeaderBytes > end_) return std::nullopt;
    std::optional<MpegHeader> header = parse_mpeg_header(window_.view(offset, kMpegHeaderBytes));
    if (!header || (header->unpadded_bytes == 0) != (free_bytes_ > 0)) return std::nullopt;
    header->unpadded_bytes += free_bytes_;
    return header;
  }

  static std::uint64_t size_of(const MpegHeader& header) {
    return header.unpadded_bytes + header.padding_bytes;
  }

  void skip_tags_and_padding() {
    while (offset_ < end_) {
      const std::string_view bytes = window_.from(offset_, 4096);
      const std::uint64_t zeros = std::min(bytes.find_first_not_of('\0'), bytes.size());
      const std::uint64_t size = zeros + tag_bytes(bytes);
      if (size == 0) return;
      offset_ += size;
    }
  }

  /// In the free format, the size of packets is the distance to the next header.
  void measure_free_format() {
    constexpr std::uint64_t kMinBytes = 48;
    constexpr std::uint64_t kMaxBytes = 2880;
    const std::optional<MpegHeader> first = parse_mpeg_header(window_.view(offset_, kMpegHeaderBytes));
    if (!first || first->layer == 1 || first->unpadded_bytes > 0) return;
    for (free_bytes_ = kMinBytes; free_bytes_ <= kMaxBytes; ++free_bytes_) {
      if (chain_starts_at(offset_, kChainAmongJunk)) return;
    }
    free_bytes_ = 0;
  }

  bool chain_starts_at(std::uint64_t offset, int packets) {
    const std::optional<MpegHeader> first = header_at(offset);
    if (!first) return false;
    for (int i = 1; i < packets; ++i) {
      offset += size_of(header_at(offset).value());
      if (offset == end_ && packets == kChainAtStart) return true;
      const std::optional<MpegHeader> next = header_at(offset);
      if (!next || !next->continues(*first)) return false;
    }
    return true;
  }

  std::optional<std::uint64_t> find_chain(std::uint64_t limit) {
    for (std::uint64_t offset = offset_; offset < limit; ++offset) {
      // The whole chain is brought into the window, so that looking ahead does not move it.
      constexpr std::uint64_t kChainBytes = 32 << 10;
      if (window_.from(offset, kChainBytes)[0] == '\xFF' && chain_starts_at(offset, kChainAmongJunk)) {
        return offset;
      }
    }
    return std::nullopt;
  }

  BackendScan walk() {
    window_.read_ahead_to(end_);
    const MpegHeader first = header_at(offset_).value();
    const std::optional<InfoPacket> found = parse_info_packet(window_.view(offset_, size_of(first)), first);
    if (found) offset_ += size_of(first);
    const InfoPacket info = found.value_or(InfoPacket{});
    add_packets(first);

    AudioFormat format = first.format;
    format.frames = table_.frames();
    const bool ends_inside_a_packet = header_at(offset_).has_value();
    if (const std::optional<std::uint64_t> more = find_chain(end_)) {
      check_same_format(source_, format, header_at(*more).value().format);
      throw_damaged_audio(source_, fmt::format("its MPEG audio breaks off at byte {}", offset_));
    }
    // Some encoders count the info packet too.
    if (table_.packets() + (ends_inside_a_packet ? 0 : 1) < info.packets) {
      throw_truncated_audio(
          source_, fmt::format("it holds {} of its {} MPEG packets", table_.packets(), info.packets));
    }
    format.frames -= info.lead_frames + (table_.packets() == info.packets ? info.trailing_frames : 0);
    std::string setup;
    store_hint(setup, free_bytes_);
    return {.format = format,
            .codec = fmt::format("mp{}", first.layer),
            .hints = table_.finish({info.lead_frames, mpeg_preroll(first)}, setup)};
  }

  void add_packets(const MpegHeader& first) {
    while (offset_ < end_) {
      const std::optional<MpegHeader> header = header_at(offset_);
      if (header && header->continues(first) && offset_ + size_of(*header) <= end_) {
        table_.add({offset_, size_of(*header)}, header->format.frames);
        offset_ += size_of(*header);
      } else if (tag_bytes(window_.view(offset_, kTagHeadBytes)) > 0) {  // As between files joined with cat.
        skip_tags_and_padding();
      } else {
        return;
      }
    }
  }

  const ByteSource& source_;
  ReadWindow window_{source_};
  std::uint64_t offset_;
  std::uint64_t end_;
  std::uint64_t free_bytes_ = 0;
  PacketTableWriter table_;
};

std::optional<BackendScan> scan_mpeg(const ByteSourcePtr& source) {
  if (const std::optional<WavChunks> wav = find_wav_chunks(*source)) {
    if (!wav->holds_mpeg()) return std::nullopt;
    return MpegScanner(*source, wav->data_offset, wav->data_offset + wav->data_bytes).scan_from_start();
  }
  return MpegScanner(*source, 0, before_trailing_tags(*source)).scan_from_start();
}

std::optional<BackendScan> scan_mpeg_past_junk(const ByteSourcePtr& source) {
  return MpegScanner(*source, after_leading_tags(*source), before_trailing_tags(*source)).scan_past_junk();
}

std::unique_ptr<AudioDecoder> open_mpeg(ByteSourcePtr source, const AudioFormat& format,
                                        std::string_view hints) {
  return open_packets(std::move(source), format, hints,
                      [channels = format.channels](std::string_view setup, std::uint64_t) {
                        return make_mpeg_codec(channels, take_hint<std::uint64_t>(setup));
                      });
}

}  // namespace

const AudioBackend kMpegBackend{.scan = scan_mpeg, .open = open_mpeg};
const AudioBackend kMpegPastJunkBackend{.scan = scan_mpeg_past_junk, .open = open_mpeg};

}  // namespace shardwave
