#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "shardwave/dataio/audio/codecs/flac/flac_codec.h"
#include "shardwave/dataio/audio/headers/fields.h"
#include "shardwave/dataio/audio/headers/read_window.h"
#include "shardwave/dataio/audio/headers/tags.h"
#include "shardwave/dataio/audio/samples/backend.h"
#include "shardwave/dataio/audio/samples/faults.h"

namespace shardwave {
namespace {

/// The most that STREAMINFO can state.
constexpr std::uint64_t kMaxPacketBytes = 1 << 24;

/// The first place after the start at which a header may begin, or npos.
std::size_t next_sync(std::string_view bytes) {
  std::size_t at = bytes.find('\xFF', 1);
  while (at < bytes.size() - 1 && bytes[at + 1] != '\xF8' && bytes[at + 1] != '\xF9')
    at = bytes.find('\xFF', at + 1);
  return at;
}

/// FLAC does not store the sizes of its packets. One ends where its checksum comes out right and the next
/// header follows, so the scan verifies the whole file without decoding it.
class FlacScanner {
 public:
  FlacScanner(const ByteSource& source, std::uint64_t start) : source_(source), offset_(start + 4) {}

  BackendScan scan() {
    read_metadata();
    std::optional<FlacHeader> header = parse_flac_header(window_.view(offset_, kMaxFlacHeaderBytes), stated_);
    if (!header && offset_ < end_) throw_damaged_audio(source_, "no audio follows its FLAC metadata");
    AudioFormat format = header ? header->format : stated_;
    format.frames = 0;
    if (header) check_audio_format(header->format, source_.name());
    while (header) {
      check_same_format(source_, format, header->format);
      header = add_packet(*header);
      format.frames = table_.frames();
    }
    const auto longest_frames = static_cast<std::int64_t>(big_endian_field(stream_info_, 2, 2));
    const bool lacks_only_last =
        is_cut_ && format.frames > 0 && format.frames + longest_frames >= stated_.frames;
    if ((is_cut_ || format.frames < stated_.frames) && !lacks_only_last) {
      throw_truncated_audio(source_, stated_.frames == 0 ? "it ends inside its first packet"
                                                         : fmt::format("it holds {} of its {} frames",
                                                                       format.frames, stated_.frames));
    }
    std::string blemish = stray_bytes_blemish(stray_bytes_, "packets");
    if (is_cut_) note_blemish(blemish, kCutInLastPacket);
    return {.format = format,
            .codec = "flac",
            .hints = table_.finish({}, stream_info_),
            .speakers = flac_speakers(comments_, format.channels),
            .blemish = std::move(blemish)};
  }

 private:
  void read_metadata() {
    for (bool last = false; !last;) {
      const std::uint64_t header = big_endian_field(window_.view(offset_, 4), 0, 4);
      const std::uint64_t size = header & 0xFFFFFFU;
      if (offset_ + 4 + size > source_.size()) throw_truncated_audio(source_, "it ends in its FLAC metadata");
      if ((header >> 24U & 0x7FU) == 0 && size == kFlacStreamInfoBytes) {
        stream_info_ = window_.view(offset_ + 4, size);
      }
      if (is_flac_comment_block(window_.view(offset_, 4))) comments_ = window_.view(offset_ + 4, size);
      last = header >> 31U != 0;
      offset_ += 4 + size;
    }
    if (stream_info_.empty()) throw_damaged_audio(source_, "its FLAC metadata has no STREAMINFO");
    stated_ = flac_stream_format(stream_info_);
  }

  /// Adds the packet at offset_, and returns the header of the next.
  std::optional<FlacHeader> add_packet(const FlacHeader& header) {
    const std::uint64_t limit = std::min(end_, offset_ + kMaxPacketBytes);
    std::uint16_t sum = 0;
    bool may_have_junk = true;
    for (std::uint64_t at = offset_; at < limit;) {
      std::optional<FlacHeader> next;
      if (at > offset_) next = parse_flac_header(window_.view(at, kMaxFlacHeaderBytes), stated_);
      if (next && follows(*next, header) && (sum == 0 || std::exchange(may_have_junk, false))) {
        if (const std::optional<std::uint64_t> size =
                sum == 0 ? at - offset_ : whole_packet_in(at - offset_)) {
          table_.add({offset_, *size}, header.format.frames);
          stray_bytes_ += at - offset_ - *size;
          offset_ = at;
          return next;
        }
      }
      if (next && sum == 0)
        throw_damaged_audio(source_, fmt::format("FLAC packets are missing at byte {}", at));
      const std::string_view bytes = window_.from(at, kMaxFlacHeaderBytes);
      const std::string_view passed = bytes.substr(0, std::min(next_sync(bytes), limit - at));
      sum = flac_checksum(passed, sum);
      at += passed.size();
    }
    if (sum == 0 && limit == end_ && offset_ < end_) {
      table_.add({offset_, end_ - offset_}, header.format.frames);
    } else {
      add_ragged_end(header);
    }
    return std::nullopt;
  }

  static bool follows(const FlacHeader& next, const FlacHeader& header) {
    return next.number == header.number + 1 ||
           next.number == header.number + static_cast<std::uint64_t>(header.format.frames);
  }

  /// The size of the packet at offset_, if a sound one ends within `limit` bytes.
  std::optional<std::uint64_t> whole_packet_in(std::uint64_t limit) {
    // The checksum comes out right by chance once in 64 KiB.
    constexpr int kMaxTries = 16;
    const std::string_view bytes = window_.view(offset_, limit);
    std::uint16_t sum = 0;
    int tries = 0;
    for (std::size_t size = 1; size <= bytes.size() && tries < kMaxTries; ++size) {
      sum = flac_checksum(bytes.substr(size - 1, 1), sum);
      if (sum != 0) continue;
      if (make_flac_codec(stream_info_)->decode(bytes.substr(0, size))) return size;
      ++tries;
    }
    return std::nullopt;
  }

  /// Of a file that does not end where the packet at offset_ does.
  void add_ragged_end(const FlacHeader& header) {
    // Audio can end in bytes that look like a tag, so those are offered too.
    const std::optional<std::uint64_t> size = whole_packet_in(kMaxPacketBytes);
    const std::string_view rest = window_.view(offset_, kMaxPacketBytes);
    if (!size) {
      is_cut_ = flac_packet_is_cut_short(stream_info_, rest.substr(0, end_ - std::min(offset_, end_)));
      if (!is_cut_) throw_bad_packet();
      return;
    }
    table_.add({offset_, *size}, header.format.frames);
    const std::string_view after = rest.substr(*size);
    if (table_.frames() != stated_.frames) {
      is_cut_ = after.size() < kMaxFlacHeaderBytes && after.starts_with('\xFF');
      if (!is_cut_) throw_bad_packet();
    }
    // Stray bytes may follow the audio, once that is known to be all there.
    if (after.find(std::string_view("fLaC\0\0\0\x22", 8)) != std::string_view::npos)
      throw_damaged_audio(source_, "a second FLAC file is joined to its end");
  }

  [[noreturn]] void throw_bad_packet() const {
    throw_damaged_audio(
        source_, fmt::format("the FLAC packet at byte {} is cut short or fails its checksum", offset_));
  }

  const ByteSource& source_;
  ReadWindow window_{source_};
  std::uint64_t offset_;
  std::uint64_t end_ = before_trailing_tags(source_);
  std::string stream_info_;
  AudioFormat stated_;
  std::string comments_;
  PacketTableWriter table_;
  std::uint64_t stray_bytes_ = 0;
  bool is_cut_ = false;
};

std::optional<BackendScan> scan_flac(const ByteSourcePtr& source) {
  const std::uint64_t start = after_leading_tags(*source);
  if (source->read_text(start, 4) != "fLaC") return std::nullopt;
  return FlacScanner(*source, start).scan();
}

std::unique_ptr<AudioDecoder> open_flac(ByteSourcePtr source, const AudioFormat& format,
                                        std::string_view hints) {
  return open_packets(std::move(source), format, hints,
                      [](std::string_view setup, std::uint64_t) { return make_flac_codec(setup); });
}

}  // namespace

const AudioBackend kFlacBackend{.scan = scan_flac, .open = open_flac};

}  // namespace shardwave
