#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <utility>

#include "shardwave/dataio/audio/codecs/mpeg_codec.h"
#include "shardwave/dataio/audio/containers/mpeg_sync.h"
#include "shardwave/dataio/audio/headers/fields.h"
#include "shardwave/dataio/audio/headers/tags.h"
#include "shardwave/dataio/audio/headers/wav_chunks.h"
#include "shardwave/dataio/audio/samples/backend.h"
#include "shardwave/dataio/audio/samples/faults.h"
#include "shardwave/dataio/audio/samples/hints.h"

namespace shardwave {
namespace {

/// At the start, and between two packets unless the file proves that none is missing.
constexpr std::uint64_t kMaxJunkBytes = 64 << 10;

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
      : source_(source), sync_(source, end), offset_(begin) {}

  std::optional<BackendScan> scan_from_start() {
    sync_.window().read_ahead_to(offset_ + 8192);  // Most files that come by here are of other formats.
    offset_ = sync_.after_tags_and_padding(offset_);
    sync_.measure_free_format(offset_);
    return sync_.chain_starts_at(offset_, MpegSync::kShortChain) ? std::optional(walk()) : std::nullopt;
  }

  std::optional<BackendScan> scan_past_junk() {
    if (starts_with_scattered_packets()) return walk();
    const std::optional<std::uint64_t> start = sync_.find_chain(offset_, offset_ + kMaxJunkBytes);
    if (!start) return std::nullopt;
    offset_ = *start;
    return walk();
  }

 private:
  std::optional<InfoPacket> info_at(std::uint64_t offset, const MpegHeader& header) {
    return parse_info_packet(sync_.window().view(offset, header.bytes()), header);
  }

  /// Whether stray bytes between the first packets are all that keeps them from being a chain.
  bool starts_with_scattered_packets() {
    std::uint64_t offset = offset_;
    std::optional<MpegHeader> last = sync_.header_at(offset);
    // Quiet samples without a header are full of what looks like layer 1.
    if (last && last->layer == 1) return false;
    if (last && info_at(offset, *last)) last->flags.reset();
    for (int i = 1; last && i < MpegSync::kLongChain; ++i) {
      const std::optional<std::uint64_t> at =
          sync_.find_next_packet(*last, offset + last->bytes(), offset + kMaxJunkBytes);
      if (!at) return false;
      const MpegHeader next = sync_.header_at(*at).value();
      if (!next.continues(*last) || !next.has_flags_of(*last)) return false;
      offset = *at;
      last = next;
    }
    return last.has_value();
  }

  BackendScan walk() {
    sync_.window().read_ahead_to(sync_.end());
    widest_ = last_ = sync_.header_at(offset_).value();
    const std::optional<InfoPacket> found = info_at(offset_, last_);
    if (found) {
      offset_ += last_.bytes();
      last_.flags.reset();  // The muxer wrote it, and not the encoder.
    }
    const InfoPacket info = found.value_or(InfoPacket{});
    while (offset_ < sync_.end() && advance()) {
    }
    check_nothing_lacks(info.packets);

    AudioFormat format = format_so_far();
    format.frames -= info.lead_frames;
    if (table_.packets() == info.packets) format.frames -= info.trailing_frames;
    if (is_cut_ && table_.packets() + 1 == info.packets)
      format.frames -= std::max<std::int64_t>(0, info.trailing_frames - last_.format.frames);
    std::string setup;
    store_hint(setup, sync_.free_bytes());
    return {.format = format,
            .codec = fmt::format("mp{}", last_.layer),
            .hints = table_.finish({info.lead_frames, mpeg_preroll(widest_)}, setup),
            .blemish = blemish()};
  }

  AudioFormat format_so_far() const {
    return {table_.frames(), widest_.format.sample_rate_hz, widest_.format.channels};
  }

  /// Passes a packet, tags or stray bytes. False if no packet follows.
  bool advance() {
    const std::optional<MpegHeader> header = sync_.header_at(offset_);
    if (header && header->continues(last_)) return take_packet(*header);
    if (sync_.tag_starts_at(offset_)) {  // As between files joined with cat.
      offset_ = sync_.after_tags_and_padding(offset_);
      return true;
    }
    const std::optional<std::uint64_t> next = sync_.find_next_packet(last_, offset_, sync_.end());
    if (!next) {
      is_cut_ = sync_.end() - offset_ < kMpegHeaderBytes && sync_.window().view(offset_, 1) == "\xFF";
      return false;
    }
    const MpegHeader following = sync_.header_at(*next).value();
    if (!following.continues(last_)) {
      check_same_format(source_, format_so_far(), following.format);
      throw_broken_off(offset_);
    }
    if (!suspect_junk_ && may_replace_packets(*next - offset_, following)) suspect_junk_ = offset_;
    skip_to(*next);
    return true;
  }

  bool take_packet(const MpegHeader& header) {
    const std::uint64_t end = offset_ + header.bytes();
    // A header with the true packets starting inside its own was chance, or the end of a recording.
    if (end != sync_.end() && !sync_.header_at(end) && !sync_.tag_starts_at(end)) {
      if (const std::optional<std::uint64_t> inside = sync_.find_chain_of(last_, offset_ + 1, end)) {
        skip_to(*inside);
        return true;
      }
    }
    is_cut_ = end > sync_.end();
    if (is_cut_) return false;
    if (table_.packets() == 0) widest_ = header;
    changes_channels_ = changes_channels_ || header.format.channels != widest_.format.channels;
    if (header.format.channels > widest_.format.channels) widest_ = header;
    table_.add({offset_, header.bytes()}, header.format.frames);
    packet_bytes_ += header.bytes();
    offset_ = end;
    last_ = header;
    return true;
  }

  void skip_to(std::uint64_t offset) {
    stray_bytes_ += offset - offset_;
    offset_ = offset;
  }

  /// Bytes that overwrite packets of one bit rate are as long as a whole number of them.
  bool may_replace_packets(std::uint64_t junk_bytes, const MpegHeader& next) const {
    if (junk_bytes > kMaxJunkBytes) return true;
    const std::uint64_t unpadded_bytes = table_.packets() * next.unpadded_bytes;
    const bool has_one_rate =
        packet_bytes_ >= unpadded_bytes && packet_bytes_ - unpadded_bytes <= table_.packets();
    if (table_.packets() == 0 || !has_one_rate) return false;
    const auto packets = static_cast<double>(table_.packets());
    const double mean_bytes = static_cast<double>(packet_bytes_) / packets;
    const double replaced = std::round(static_cast<double>(junk_bytes) / mean_bytes);
    const double slack_bytes = packet_bytes_ == unpadded_bytes ? 0 : 1 + (replaced / packets);
    return replaced > 0 && std::abs(static_cast<double>(junk_bytes) - (replaced * mean_bytes)) <= slack_bytes;
  }

  void check_nothing_lacks(std::uint64_t stated_packets) const {
    const bool is_complete = stated_packets > 0 && table_.packets() + (is_cut_ ? 1 : 0) == stated_packets;
    if (suspect_junk_ && !is_complete) throw_broken_off(*suspect_junk_);
    // Besides a last packet that is cut, some encoders count the info packet too.
    if (table_.packets() + 1 >= stated_packets) return;
    const std::string finding =
        fmt::format("it holds {} of its {} MPEG packets", table_.packets(), stated_packets);
    if (stray_bytes_ > 0) throw_damaged_audio(source_, finding);
    throw_truncated_audio(source_, finding);
  }

  [[noreturn]] void throw_broken_off(std::uint64_t offset) const {
    throw_damaged_audio(source_, fmt::format("its MPEG audio breaks off at byte {}", offset));
  }

  std::string blemish() const {
    std::string noted = stray_bytes_blemish(stray_bytes_, "packets");
    if (changes_channels_) note_blemish(noted, kMonoAndStereo);
    if (is_cut_) note_blemish(noted, kCutInLastPacket);
    return noted;
  }

  const ByteSource& source_;
  MpegSync sync_;
  std::uint64_t offset_;
  PacketTableWriter table_;
  MpegHeader last_;
  /// The first with the most channels.
  MpegHeader widest_;
  std::uint64_t packet_bytes_ = 0;
  std::uint64_t stray_bytes_ = 0;
  std::optional<std::uint64_t> suspect_junk_;
  bool changes_channels_ = false;
  bool is_cut_ = false;
};

std::optional<BackendScan> scan_mpeg_in_wav(const ByteSource& source, const WavChunks& wav) {
  const SampleExtent extent = measure_samples(source, wav.samples);
  std::optional<BackendScan> scan =
      MpegScanner(source, wav.samples.offset, wav.samples.offset + extent.bytes).scan_from_start();
  if (scan) note_blemish(scan->blemish, extent.blemish);
  return scan;
}

std::optional<BackendScan> scan_mpeg(const ByteSourcePtr& source) {
  if (const std::optional<WavChunks> wav = find_wav_chunks(*source))
    return wav->holds_mpeg() ? scan_mpeg_in_wav(*source, *wav) : std::nullopt;
  return MpegScanner(*source, 0, before_trailing_tags(*source)).scan_from_start();
}

std::optional<BackendScan> scan_mpeg_past_junk(const ByteSourcePtr& source) {
  return MpegScanner(*source, after_leading_tags(*source), before_trailing_tags(*source)).scan_past_junk();
}

std::unique_ptr<AudioDecoder> open_mpeg(ByteSourcePtr source, const AudioFormat& format,
                                        std::string_view hints) {
  return open_packets(std::move(source), format, hints, [](std::string_view setup, std::uint64_t) {
    return make_mpeg_codec(take_hint<std::uint64_t>(setup));
  });
}

}  // namespace

const AudioBackend kMpegBackend{.scan = scan_mpeg, .open = open_mpeg};
const AudioBackend kMpegPastJunkBackend{.scan = scan_mpeg_past_junk, .open = open_mpeg};

}  // namespace shardwave
