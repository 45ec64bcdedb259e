#include "shardwave/dataio/audio/formats/ogg_link.h"

#include <fmt/core.h>

#include <algorithm>
#include <functional>
#include <string>
#include <utility>

#include "shardwave/dataio/audio/codecs/flac_codec.h"
#include "shardwave/dataio/audio/codecs/opus_codec.h"
#include "shardwave/dataio/audio/codecs/vorbis_codec.h"
#include "shardwave/dataio/audio/faults.h"
#include "shardwave/dataio/audio/formats/fields.h"
#include "shardwave/dataio/audio/formats/ogg_reader.h"
#include "shardwave/dataio/audio/hints.h"
#include "shardwave/dataio/audio/packets/restart_finder.h"
#include "shardwave/dataio/core/error.h"
#include "shardwave/dataio/core/recent.h"

namespace shardwave {
namespace {

// How each codec's first packet starts. The setup in a link's table starts the same way.
constexpr std::string_view kVorbis = "\x01vorbis";
constexpr std::string_view kOpus = "OpusHead";
constexpr std::string_view kFlac = "\177FLAC";
constexpr std::size_t kFlacStreamInfoOffset = 17;

bool is_audio(std::string_view first) {
  return first.starts_with(kVorbis) || first.starts_with(kOpus) || first.starts_with(kFlac);
}

/// What a codec's header packets say.
struct Mapping {
  std::string codec;
  AudioFormat format;
  PacketStream stream;
  std::string setup;
  /// To be called for each packet in turn. Empty for one that holds no audio.
  std::function<std::optional<std::int64_t>(std::string_view packet)> frames_of;
};

std::string next_header(const ByteSource& source, OggReader& reader) {
  const OggPacket* packet = reader.next();
  if (packet == nullptr) throw_truncated_audio(source, "it ends in its Ogg headers");
  return packet->bytes;
}

/// Vorbis codebooks are too large to keep in the index for each file.
struct CodebookPlace {
  std::uint64_t link_offset = 0;
  std::uint64_t checksum = 0;
};

struct VorbisHeaders {
  VorbisHeaders(const ByteSource& source, OggReader& reader, std::string first)
      : identification(std::move(first)) {
    next_header(source, reader);  // The comments.
    codebooks = next_header(source, reader);
  }

  std::shared_ptr<const VorbisSetup> parse(const ByteSource& source) const {
    std::shared_ptr<const VorbisSetup> setup = VorbisSetup::parse(identification, codebooks);
    if (!setup) throw_damaged_audio(source, "its Vorbis headers are not valid");
    return setup;
  }

  std::string identification;
  std::string codebooks;
};

Recent<const VorbisSetup>& recent_setups() {
  static Recent<const VorbisSetup> setups(64);
  return setups;
}

Mapping vorbis_mapping(const ByteSource& source, std::uint64_t offset, const VorbisHeaders& headers) {
  const CodebookPlace place{offset, checksum(headers.codebooks, checksum(headers.identification))};
  const auto setup = recent_setups().get(place.checksum, [&] { return headers.parse(source); });
  // A packet completes the frames from the middle of the window before to the middle of its own.
  const auto frames_of = [setup, before = std::int64_t{0}](std::string_view packet) mutable {
    const std::optional<std::int64_t> window = setup->window_frames(packet);
    if (!window) return window;
    const std::int64_t frames = before == 0 ? 0 : (before + *window) / 4;
    before = *window;
    return std::optional(frames);
  };
  return {.codec = "vorbis",
          .format = setup->format(),
          .stream = {.preroll = {.frames = 1}},
          .setup = std::string(kVorbis).append(text_of(record_bytes(place))),
          .frames_of = frames_of};
}

Mapping opus_mapping(const ByteSource& source, OggReader& reader, const std::string& head) {
  if (!make_opus_codec(head)) {
    throw DataError({.file = source.name()},
                    "has an Opus header that is damaged or maps channels by a matrix",
                    std::string(kConvertRemedy));
  }
  next_header(source, reader);  // The comments.
  return {
      .codec = "opus",
      .format = {.sample_rate_hz = kOpusRateHz, .channels = static_cast<int>(big_endian_field(head, 9, 1))},
      .stream = {static_cast<std::int64_t>(little_endian_field(head, 10, 2)), kOpusPreroll},
      .setup = head,
      .frames_of = [&source](std::string_view packet) {
        const std::optional<std::int64_t> frames = opus_packet_frames(packet);
        if (!frames && !packet.empty()) throw_damaged_audio(source, "it holds a packet that is not Opus");
        return frames;
      }};
}

Mapping flac_mapping(const ByteSource& source, const std::string& head) {
  if (head.size() != kFlacStreamInfoOffset + kFlacStreamInfoBytes) {
    throw_damaged_audio(source, "its Ogg FLAC header is not valid");
  }
  const AudioFormat stated = flac_stream_format(std::string_view(head).substr(kFlacStreamInfoOffset));
  const auto frames_of = [&source, so_far = AudioFormat{0, stated.sample_rate_hz, stated.channels}](
                             std::string_view packet) mutable -> std::optional<std::int64_t> {
    if (!packet.starts_with('\xFF')) return std::nullopt;  // Metadata.
    const std::optional<FlacHeader> header = parse_flac_header(packet, so_far);
    if (!header) throw_damaged_audio(source, "it holds a packet that is not FLAC");
    check_same_format(source, so_far, header->format);
    so_far.frames += header->format.frames;
    return header->format.frames;
  };
  return {.codec = "flac", .format = stated, .setup = head, .frames_of = frames_of};
}

/// Granule positions say how much of the first and last pages' output is padding.
class Trim {
 public:
  void add_page(std::int64_t granule, std::int64_t frames_so_far, bool ends_stream) {
    // The position of the first frame: above 0 in a capture, and below 0 where frames are to be dropped.
    const std::int64_t origin = std::min<std::int64_t>(granule, std::int64_t{1} << 62) - frames_so_far;
    if (ends_stream) {
      trailing_frames_ =
          std::clamp<std::int64_t>(origin_.value_or(0) - origin, 0, frames_so_far - frames_before_);
    } else if (!origin_) {
      origin_ = origin;
    }
    frames_before_ = frames_so_far;
  }

  std::int64_t lead_frames() const { return std::max<std::int64_t>(0, -origin_.value_or(0)); }
  std::int64_t trailing_frames() const { return trailing_frames_; }

 private:
  std::optional<std::int64_t> origin_;
  std::int64_t frames_before_ = 0;
  std::int64_t trailing_frames_ = 0;
};

std::unique_ptr<PacketCodec> make_codec(const ByteSource& source, std::string_view setup) {
  if (setup.starts_with(kOpus)) return make_opus_codec(setup);
  if (setup.starts_with(kFlac)) return make_flac_codec(setup.substr(kFlacStreamInfoOffset));
  take_hint_bytes(setup, kVorbis.size());
  const auto place = take_hint<CodebookPlace>(setup);
  const auto read_headers = [&] {
    OggReader reader(source, place.link_offset, is_audio);
    reader.expect_only_headers();
    return VorbisHeaders(source, reader, next_header(source, reader)).parse(source);
  };
  return recent_setups().get(place.checksum, read_headers)->make_codec();
}

/// Decodes Opus while it is scanned, to find where reads can start.
class OpusRestarts {
 public:
  explicit OpusRestarts(const std::string& head)
      : codec_(make_opus_codec(head)), finder_(settling_restarts([head] { return make_opus_codec(head); })) {}

  void add(const ByteSource& source, std::string_view packet, PacketTableWriter& table) {
    const std::optional<Planar> truth = codec_->decode(packet);
    if (!truth) throw_damaged_audio(source, "it holds an Opus packet that cannot be decoded");
    finder_->add(packet, *truth, kOpusRateHz, table);
  }

 private:
  std::unique_ptr<PacketCodec> codec_;
  std::unique_ptr<RestartFinder> finder_;
};

/// Only Opus that needs it is decoded: the scan starts again when that shows.
std::optional<OggLinkScan> scan_link(const ByteSource& source, std::uint64_t offset,
                                     std::optional<OpusRestarts> restarts) {
  OggReader reader(source, offset, is_audio);
  const OggPacket* packet = reader.next();
  if (packet == nullptr) return std::nullopt;
  const std::string head = packet->bytes;
  Mapping mapping = head.starts_with(kOpus)   ? opus_mapping(source, reader, head)
                    : head.starts_with(kFlac) ? flac_mapping(source, head)
                                              : vorbis_mapping(source, offset, {source, reader, head});
  const bool has_several_streams = big_endian_field(head, 19, 1) > 1;
  reader.allow_one_jump();
  PacketTableWriter table;
  Trim trim;
  while ((packet = reader.next()) != nullptr) {
    if (const auto frames = mapping.frames_of(packet->bytes)) {
      // Of several streams in a packet, only the first shows its mode.
      if (!restarts && mapping.codec == "opus" && (is_opus_speech(packet->bytes) || has_several_streams)) {
        return scan_link(source, offset, OpusRestarts(head));
      }
      if (restarts) restarts->add(source, packet->bytes, table);
      table.add(packet->pieces, *frames);
    }
    if (packet->granule && table.frames() > 0)
      trim.add_page(*packet->granule, table.frames(), packet->ends_stream);
  }
  if (mapping.codec == "vorbis") mapping.stream.lead_frames = trim.lead_frames();
  const std::int64_t trailing_frames = mapping.codec == "flac" ? 0 : trim.trailing_frames();
  mapping.format.frames =
      std::max<std::int64_t>(0, table.frames() - mapping.stream.lead_frames - trailing_frames);
  return OggLinkScan{{mapping.format, mapping.codec, table.finish(mapping.stream, mapping.setup)},
                     reader.next_link()};
}

}  // namespace

std::optional<OggLinkScan> scan_ogg_link(const ByteSource& source, std::uint64_t offset) {
  return scan_link(source, offset, std::nullopt);
}

std::unique_ptr<AudioDecoder> open_ogg_link(const ByteSourcePtr& source, const AudioFormat& format,
                                            std::string_view hints) {
  return open_packets(source, format, hints,
                      [source](std::string_view setup, std::uint64_t) { return make_codec(*source, setup); });
}

}  // namespace shardwave
