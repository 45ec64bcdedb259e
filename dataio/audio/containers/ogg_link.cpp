#include "shardwave/dataio/audio/containers/ogg_link.h"

#include <algorithm>
#include <functional>
#include <string>
#include <utility>
#include <vector>

#include "shardwave/dataio/audio/codecs/flac/flac_codec.h"
#include "shardwave/dataio/audio/codecs/opus_codec.h"
#include "shardwave/dataio/audio/codecs/vorbis_codec.h"
#include "shardwave/dataio/audio/containers/ogg_granules.h"
#include "shardwave/dataio/audio/ffmpeg/other_streams.h"
#include "shardwave/dataio/audio/headers/fields.h"
#include "shardwave/dataio/audio/headers/tags.h"
#include "shardwave/dataio/audio/packets/ogg_reader.h"
#include "shardwave/dataio/audio/packets/restart_finder.h"
#include "shardwave/dataio/audio/samples/faults.h"
#include "shardwave/dataio/audio/samples/hints.h"
#include "shardwave/dataio/audio/samples/speakers.h"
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
  Speakers speakers = 0;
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
          .speakers = usual_speakers(setup->format().channels),
          .frames_of = frames_of};
}

Mapping opus_mapping(const ByteSource& source, OggReader& reader, const std::string& head) {
  if (!make_opus_codec(head)) {
    throw DataError({.file = source.name()},
                    "has an Opus header that is damaged or maps channels by a matrix",
                    std::string(kConvertRemedy));
  }
  next_header(source, reader);  // The comments.
  const auto channels = static_cast<int>(big_endian_field(head, 9, 1));
  const bool is_surround = big_endian_field(head, 18, 1) == 1;
  return {.codec = "opus",
          .format = {.sample_rate_hz = kOpusRateHz, .channels = channels},
          .stream = {static_cast<std::int64_t>(little_endian_field(head, 10, 2)), kOpusPreroll},
          .setup = head,
          .speakers = is_surround ? usual_speakers(channels) : 0,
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
  return {.codec = "flac",
          .format = stated,
          .setup = head,
          .speakers = usual_speakers(stated.channels),
          .frames_of = frames_of};
}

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

BackendScan link_scan(const ByteSource& source, const OggReader& reader, Mapping mapping,
                      const PacketTableWriter& table, const OggGranules& granules, bool is_first_link) {
  const std::int64_t pre_skip_frames = mapping.stream.lead_frames;
  if (mapping.codec == "vorbis") mapping.stream.lead_frames = std::max<std::int64_t>(0, -granules.origin());
  std::optional<double> picture_s;
  if (is_first_link && reader.is_multiplexed()) picture_s = start_of_other_streams(source, std::nullopt);
  check_audio_format({1, mapping.format.sample_rate_hz, mapping.format.channels}, source.name());
  std::vector<Splice> splices =
      granules.splices(mapping.format.sample_rate_hz, mapping.stream.lead_frames, pre_skip_frames, picture_s);
  const std::int64_t trailing_frames = mapping.codec == "flac" ? 0 : granules.trailing_frames(splices);
  mapping.format.frames =
      std::max<std::int64_t>(0, table.frames() - mapping.stream.lead_frames - trailing_frames);
  return {.format = mapping.format,
          .codec = mapping.codec,
          .hints = table.finish(mapping.stream, mapping.setup),
          .speakers = mapping.speakers,
          .splices = std::move(splices),
          .blemish = reader.blemish()};
}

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
  OggGranules granules;
  while ((packet = reader.next()) != nullptr) {
    const std::optional<std::int64_t> frames = mapping.frames_of(packet->bytes);
    if (frames) {
      // Of several streams in a packet, only the first shows its mode.
      if (!restarts && mapping.codec == "opus" && (is_opus_speech(packet->bytes) || has_several_streams)) {
        return scan_link(source, offset, OpusRestarts(head));
      }
      if (restarts) restarts->add(source, packet->bytes, table);
      table.add(packet->pieces, *frames);
    } else if (mapping.codec == "flac" && is_flac_comment_block(packet->bytes)) {
      mapping.speakers = flac_speakers(std::string_view(packet->bytes).substr(4), mapping.format.channels);
    }
    if (packet->granule && table.frames() > 0)
      granules.add_page(*packet->granule, table.frames(), frames.value_or(0), packet->ends_stream);
  }
  const bool is_first_link = offset == after_leading_tags(source);
  return OggLinkScan{link_scan(source, reader, std::move(mapping), table, granules, is_first_link),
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
