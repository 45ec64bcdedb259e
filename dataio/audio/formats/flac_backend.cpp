#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "shardwave/dataio/audio/backend.h"
#include "shardwave/dataio/audio/codecs/flac_codec.h"
#include "shardwave/dataio/audio/faults.h"
#include "shardwave/dataio/audio/formats/fields.h"
#include "shardwave/dataio/audio/formats/read_window.h"
#include "shardwave/dataio/audio/formats/tags.h"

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
    if (format.frames < stated_.frames) {
      throw_truncated_audio(source_,
                            fmt::format("it holds {} of its {} frames", format.frames, stated_.frames));
    }
    return {.format = format, .codec = "flac", .hints = table_.finish({}, stream_info_)};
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
    for (std::uint64_t at = offset_; at < limit;) {
      const std::string_view bytes = window_.from(at, kMaxFlacHeaderBytes);
      const std::optional<FlacHeader> next =
          sum == 0 && at > offset_ ? parse_flac_header(bytes, stated_) : std::nullopt;
      if (next && (next->number == header.number + 1 ||
                   next->number == header.number + static_cast<std::uint64_t>(header.format.frames))) {
        table_.add({offset_, at - offset_}, header.format.frames);
        offset_ = at;
        return next;
      }
      if (next) throw_damaged_audio(source_, fmt::format("FLAC packets are missing at byte {}", at));
      const std::string_view passed = bytes.substr(0, std::min(next_sync(bytes), limit - at));
      sum = flac_checksum(passed, sum);
      at += passed.size();
    }
    add_last_packet(header, sum == 0 && limit == end_ && offset_ < end_);
    return std::nullopt;
  }

  void add_last_packet(const FlacHeader& header, bool ends_the_file) {
    // Audio can end in bytes that look like a tag, so the packet keeps them unless it ends before them.
    const std::string_view rest = window_.view(offset_, ends_the_file ? end_ - offset_ : kMaxPacketBytes);
    if (!ends_the_file) {
      // Stray bytes may follow the audio, once that is known to be all there.
      const bool is_complete = table_.frames() + header.format.frames == stated_.frames;
      if (!is_complete || !make_flac_codec(stream_info_)->decode(rest)) {
        throw_damaged_audio(
            source_, fmt::format("the FLAC packet at byte {} is cut short or fails its checksum", offset_));
      }
      if (rest.find(std::string_view("fLaC\0\0\0\x22", 8)) != std::string_view::npos) {
        throw_damaged_audio(source_, "a second FLAC file is joined to its end");
      }
    }
    table_.add({offset_, rest.size()}, header.format.frames);
  }

  const ByteSource& source_;
  ReadWindow window_{source_};
  std::uint64_t offset_;
  std::uint64_t end_ = before_trailing_tags(source_);
  std::string stream_info_;
  AudioFormat stated_;
  PacketTableWriter table_;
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
