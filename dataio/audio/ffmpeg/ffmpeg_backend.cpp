#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "shardwave/dataio/audio/ffmpeg/availability.h"
#include "shardwave/dataio/audio/ffmpeg/demuxer.h"
#include "shardwave/dataio/audio/ffmpeg/ffmpeg_codec.h"
#include "shardwave/dataio/audio/ffmpeg/packet_times.h"
#include "shardwave/dataio/audio/headers/fields.h"
#include "shardwave/dataio/audio/headers/signatures.h"
#include "shardwave/dataio/audio/packets/ogg_reader.h"
#include "shardwave/dataio/audio/packets/packet_locator.h"
#include "shardwave/dataio/audio/packets/restart_finder.h"
#include "shardwave/dataio/audio/samples/backend.h"
#include "shardwave/dataio/audio/samples/faults.h"
#include "shardwave/dataio/audio/samples/kept_samples.h"
#include "shardwave/dataio/core/error.h"
#include "shardwave/dataio/core/limits.h"

namespace shardwave {
namespace {

/// Codecs that make up noise never quite agree with one that started elsewhere, so they always start at the
/// same packets.
struct Grid {
  std::uint64_t spacing_packets = 0;
  std::uint64_t preroll_packets = 0;
};

std::optional<Grid> grid_of(const AVCodecParameters& stream) {
  constexpr int kLowComplexity = 1;
  constexpr int kHighEfficiency = 4;
  constexpr int kHighEfficiencyV2 = 28;
  switch (stream.codec_id) {
    case AV_CODEC_ID_AAC:
    case AV_CODEC_ID_AAC_LATM:
      if (stream.profile == kLowComplexity && stream.codec_id == AV_CODEC_ID_AAC) return Grid{32, 2};
      // The header of the high band, and LATM's own, are repeated about twice a second.
      if (stream.profile == kLowComplexity || stream.profile == kHighEfficiency ||
          stream.profile == kHighEfficiencyV2) {
        return Grid{128, 48};
      }
      return std::nullopt;
    case AV_CODEC_ID_WMAV1:
    case AV_CODEC_ID_WMAV2:
      return Grid{16, 4};
    default:
      return std::nullopt;
  }
}

std::optional<Preroll> preroll_of(std::string_view codec) {
  // These overlap their neighbours by less than a packet.
  if (codec == "ac3" || codec == "eac3") return Preroll{.frames = 1536};
  const bool stands_alone = codec == "alac" || codec == "flac" || codec == "wavpack" || codec == "tta" ||
                            codec.starts_with("pcm_s") || codec.starts_with("pcm_f");
  return stands_alone ? std::optional(Preroll{}) : std::nullopt;
}

/// Broadcasts switch these between mono and stereo.
bool may_change_channels(AVCodecID codec) {
  return codec == AV_CODEC_ID_MP1 || codec == AV_CODEC_ID_MP2 || codec == AV_CODEC_ID_MP3 ||
         codec == AV_CODEC_ID_AAC;
}

/// Decodes the whole stream once, which is the only way to learn what each packet gives.
class FfmpegScanner {
 public:
  FfmpegScanner(const ByteSource& source, FfmpegDemuxer& demuxer) : source_(source), demuxer_(demuxer) {
    if (!codec_.is_open()) {
      throw DataError({.file = source.name()},
                      fmt::format("holds audio in the codec '{}', which FFmpeg cannot open", codec_name_),
                      "if it is protected or damaged, replace it; else convert it to FLAC");
    }
    if (grid_ || preroll_) return;
    const AVCodecDescriptor* const described = ffmpeg().avcodec_descriptor_get(stream_.codec_id);
    const bool may_be_lossless = described == nullptr || (described->props & AV_CODEC_PROP_LOSSLESS) != 0;
    const auto make_codec = [this] { return std::make_unique<FfmpegCodec>(setup_); };
    restarts_ = stream_.codec_id == AV_CODEC_ID_OPUS ? settling_restarts(make_codec)
                                                     : verified_restarts(make_codec, may_be_lossless);
  }

  BackendScan scan() {
    while (const AVPacket* packet = demuxer_.next()) {
      const std::int64_t frames_before = table_.frames();
      is_cut_ = is_incomplete(*packet) ||
                !add({reinterpret_cast<const char*>(packet->data), static_cast<std::size_t>(packet->size)},
                     packet->pos >= 0 ? std::optional<std::uint64_t>(packet->pos) : std::nullopt);
      if (is_cut_ && !demuxer_.is_at_last()) throw_undecodable();
      if (!is_cut_) times_.add(*packet, table_.frames() - frames_before, format_);
    }
    // After a packet that is left out, the decoder holds other samples than a reader's would.
    if (!is_cut_ && !add({}, std::nullopt)) throw_undecodable();
    if (table_.frames() == 0) {
      throw_damaged_audio(source_, fmt::format("none of its {} audio can be decoded", codec_name_));
    }
    check_end();
    const std::int64_t lead_frames = times_.lead_frames(codec_.lead_frames());
    format_.frames = table_.frames() - lead_frames - times_.trailing_frames();
    std::string hints = table_.finish({lead_frames, preroll_.value_or(Preroll{})}, setup_);
    const bool is_slow = restarts_ && has_long_run_ups(PacketTable(hints));
    return {format_, codec_name_, std::move(hints), is_slow, codec_.speakers(), times_.splices(lead_frames),
            blemish_};
  }

 private:
  [[noreturn]] void throw_undecodable() const {
    throw_damaged_audio(source_, fmt::format("the {} audio at {:.6g} s is cut short or cannot be decoded",
                                             codec_name_, table_.frames() > 0 ? format_.seconds() : 0));
  }

  /// A decoder may make something of the start of a packet. Any part of plain samples is sound, though.
  bool is_incomplete(const AVPacket& packet) const {
    return demuxer_.is_at_last() && (packet.flags & AV_PKT_FLAG_CORRUPT) != 0 &&
           !codec_name_.starts_with("pcm_") && demuxer_.container().is_among(" aac flv mov nut ");
  }

  /// Refuses a file that lacks more than its last packet, and notes one that lacks that.
  void check_end() {
    const std::int64_t packet_frames = times_.longest_packet_frames();
    const std::int64_t missing_packets = demuxer_.missing_packets() + (is_cut_ ? 1 : 0);
    // Encoders end with packets of a few bytes, which hold little but padding.
    constexpr double kTailS = 0.1;
    if (missing_packets > 1 &&
        static_cast<double>(missing_packets * packet_frames) > kTailS * format_.sample_rate_hz)
      throw_truncated_audio(source_, fmt::format("its last {} packets are missing", missing_packets));
    const std::int64_t stated = demuxer_.stated_frames();
    if (table_.frames() + packet_frames < stated)
      throw_truncated_audio(source_, fmt::format("it holds {} of its {} frames", table_.frames(), stated));
    const bool lacks_packet = missing_packets > 0 || table_.frames() < stated;
    if (!lacks_packet && !demuxer_.container().ended_early()) return;
    // Matroska and ASF put several packets in a block, which is lost as a whole.
    constexpr double kBlockS = 0.25;
    const double slack_s = std::max(std::min(kBlockS, format_.seconds() / 4),
                                    1.5 * static_cast<double>(packet_frames) / format_.sample_rate_hz);
    if (const std::optional<double> end_s = demuxer_.stated_end_s();
        end_s && times_.end_s() + slack_s < *end_s)
      throw_truncated_audio(source_, fmt::format("it holds {:.6g} of its {:.6g} s", times_.end_s(), *end_s));
    note_blemish(blemish_, lacks_packet ? kCutInLastPacket : "its last bytes are missing");
  }

  bool has_long_run_ups(PacketTable table) const {
    // So few are slow only because each is long, as in APE, and then they are slow everywhere.
    constexpr std::uint64_t kFewPackets = 4;
    for (std::int64_t frame = 0; frame < table_.frames();) {
      const PacketTable::Run run = table.run_from(frame);
      frame = std::min(run.end, table_.frames());
      const auto frames = static_cast<double>(frame - table.at(run.packet).first_frame);
      if (frames > kLongestRunUpS * format_.sample_rate_hz &&
          table.packet_holding(frame - 1) - run.packet > kFewPackets) {
        return true;
      }
    }
    return false;
  }

  /// FFmpeg's own decoders know only the packets of speech.
  void refuse_amr_pause(std::string_view packet) const {
    const bool is_wide = stream_.codec_id == AV_CODEC_ID_AMR_WB;
    const std::uint64_t mode = big_endian_field(packet, 0, 1) >> 3U & 15U;
    if ((!is_wide && stream_.codec_id != AV_CODEC_ID_AMR_NB) || (mode != (is_wide ? 9U : 8U) && mode != 15))
      return;
    throw DataError({.file = source_.name()},
                    "is AMR that leaves out its pauses (DTX), which FFmpeg cannot decode",
                    fmt::format("convert it with `sox -t amr-{} FILE out.flac`", is_wide ? "wb" : "nb"));
  }

  /// False if the packet cannot be decoded.
  bool add(std::string_view packet, std::optional<std::uint64_t> near) {
    // A table of contents can list the same bytes without end.
    packet_bytes_ += packet.size();
    if (packet_bytes_ > (2 * source_.size()) + (1 << 20) || packet.size() > kMaxAudioPacketBytes) {
      throw_damaged_audio(source_, "its packets are larger than the file or the limit");
    }
    if (grid_) follow_grid();
    std::optional<Planar> samples = codec_.decode(packet);
    if (!samples) refuse_amr_pause(packet);
    // A stream that was cut from a longer one may start with packets that need what is gone.
    constexpr std::uint64_t kMaxOrphanPackets = 128;
    const bool is_orphan = table_.frames() == 0 && table_.packets() < kMaxOrphanPackets;
    // The byte that pads a chunk to an even size may come as a packet.
    if (!samples && (is_orphan || packet.size() == 1)) samples = Planar{};
    if (!samples) return false;
    if (samples->frames > 0) extend_format({samples->frames, codec_.sample_rate_hz(), samples->channels});
    if (restarts_) restarts_->add(packet, *samples, format_.sample_rate_hz, table_);
    table_.add(locator_.locate(packet, near), samples->frames);
    return true;
  }

  void extend_format(AudioFormat given) {
    check_audio_format(given, source_.name());
    if (table_.frames() > 0 && given.channels + format_.channels == 3 &&
        may_change_channels(stream_.codec_id)) {
      given.channels = format_.channels = 2;
      note_blemish(blemish_, kMonoAndStereo);
    }
    if (table_.frames() > 0) check_same_format(source_, format_, given);
    format_ = {table_.frames() + given.frames, given.sample_rate_hz, given.channels};
  }

  void follow_grid() {
    const std::uint64_t packet = table_.packets();
    if ((packet + grid_->preroll_packets) % grid_->spacing_packets == 0) {
      next_restart_ = {.packet = packet, .state = codec_.noise_state()};
    }
    if (packet % grid_->spacing_packets != 0) return;
    next_restart_.frame = table_.frames();
    table_.add_restart(next_restart_);
  }

  const ByteSource& source_;
  FfmpegDemuxer& demuxer_;
  const AVCodecParameters& stream_ = *demuxer_.stream().codecpar;
  std::string codec_name_ = ffmpeg().avcodec_get_name(stream_.codec_id);
  std::string setup_ = ffmpeg_setup_of(stream_);
  FfmpegCodec codec_{setup_};
  std::optional<Grid> grid_ = grid_of(stream_);
  std::optional<Preroll> preroll_ = preroll_of(codec_name_);
  std::unique_ptr<RestartFinder> restarts_;
  Restart next_restart_;
  PacketLocator locator_{source_};
  PacketTableWriter table_;
  AudioFormat format_;
  std::uint64_t packet_bytes_ = 0;
  PacketTimes times_{source_, demuxer_};
  std::string blemish_;
  bool is_cut_ = false;
};

/// Where the libraries are missing, only files that surely need them are to fail for that.
bool is_worth_asking(const ByteSource& source) { return ffmpeg_is_usable() || ffmpeg_format_name(source); }

std::optional<BackendScan> scan_ffmpeg(const ByteSourcePtr& source) {
  if (!is_worth_asking(*source)) return std::nullopt;
  const std::string page_blemish = check_ogg_pages(*source);
  FfmpegDemuxer demuxer(*source);
  if (!demuxer.is_open()) return std::nullopt;
  BackendScan scan = FfmpegScanner(*source, demuxer).scan();
  note_blemish(scan.blemish, page_blemish);
  return scan;
}

std::unique_ptr<AudioDecoder> open_ffmpeg(ByteSourcePtr source, const AudioFormat& format,
                                          std::string_view hints) {
  return open_packets(std::move(source), format, hints, [](std::string_view setup, std::uint64_t state) {
    return std::make_unique<FfmpegCodec>(setup, state);
  });
}

}  // namespace

bool ffmpeg_finds_audio(const ByteSource& source) {
  return is_worth_asking(source) && FfmpegDemuxer(source).is_open();
}

const AudioBackend kFfmpegBackend{.scan = scan_ffmpeg, .open = open_ffmpeg};

}  // namespace shardwave
