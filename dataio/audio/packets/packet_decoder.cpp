#include "shardwave/dataio/audio/packets/packet_decoder.h"

#include <fmt/core.h>

#include <algorithm>
#include <string>
#include <utility>
#include <vector>

#include "shardwave/dataio/audio/headers/read_window.h"
#include "shardwave/dataio/audio/samples/faults.h"

namespace shardwave {
namespace {

class PacketDecoder : public AudioDecoder {
 public:
  PacketDecoder(ByteSourcePtr source, const AudioFormat& format, std::string_view table,
                CodecMaker make_codec)
      : source_(std::move(source)), format_(format), table_(table), make_codec_(std::move(make_codec)) {}

  AudioFormat format() const override { return format_; }

  void read(std::int64_t first, const Planar& out) override {
    if (out.frames == 0) return;
    const std::int64_t begin = table_.lead_frames() + first;
    const std::int64_t end = begin + out.frames;
    const PacketPiece last = table_.at(table_.packet_holding(end - 1)).pieces.back();
    window_.read_ahead_to(last.offset + last.size);
    for (std::int64_t frame = begin; frame < end;) {
      const PacketTable::Run run = table_.run_from(frame);
      const std::int64_t frames = std::min(run.end, end) - frame;
      decode(run, frame, out.slice(frame - begin, frames));
      frame += frames;
    }
  }

  void will_read(std::int64_t first, std::int64_t frames) override {
    if (frames == 0) return;
    const std::int64_t begin = table_.lead_frames() + first;
    const std::uint64_t start = table_.at(table_.run_from(begin).packet).pieces.front().offset;
    const PacketPiece last = table_.at(table_.packet_holding(begin + frames - 1)).pieces.back();
    if (last.offset + last.size > start) source_->will_read(start, last.offset + last.size - start);
  }

 private:
  /// A stereo stream may have packets of mono, which go to both sides.
  static bool fits(const Planar& samples, const Planar& out) {
    return samples.channels == out.channels || (samples.channels == 1 && out.channels == 2);
  }

  void decode(const PacketTable::Run& run, std::int64_t first, const Planar& out) {
    const std::unique_ptr<PacketCodec> codec = make_codec_(table_.setup(), run.state);
    std::int64_t done = 0;
    for (std::uint64_t index = run.packet, shown = index; done < out.frames; ++index) {
      if (index >= shown) shown = show_ahead(*codec, index, first + out.frames);
      const PacketTable::Packet packet = table_.at(index);
      const std::optional<Planar> samples = codec->decode(contents_of(packet));
      const std::int64_t skipped = first + done - packet.first_frame;
      // A packet of the pre-roll may fail, for want of those before it.
      if (skipped >= packet.frames) continue;
      if (!samples || samples->frames != packet.frames || !fits(*samples, out)) {
        const auto frame = static_cast<double>(first + done - table_.lead_frames());
        throw_damaged_audio(
            *source_, fmt::format("the audio at {:.6g} s cannot be decoded", frame / format_.sample_rate_hz));
      }
      const std::int64_t frames = std::min(packet.frames - skipped, out.frames - done);
      for (int c = 0; c < out.channels; ++c) {
        std::ranges::copy(samples->slice(skipped, frames).channel(c % samples->channels),
                          out.channel(c).begin() + done);
      }
      done += frames;
    }
    if (!codec->gives_integers()) check_samples(out, first - table_.lead_frames(), source_->name());
  }

  /// Shows the codec packets from `index` on that lie end to end, and returns the index after them.
  std::uint64_t show_ahead(PacketCodec& codec, std::uint64_t index, std::int64_t end_frame) {
    if (codec.packets_at_once() == 1) return index + 1;
    std::vector<PacketPiece> run;
    for (bool is_last = false; !is_last && run.size() < codec.packets_at_once();) {
      const PacketTable::Packet packet = table_.at(index + run.size());
      const PacketPiece& piece = packet.pieces.front();
      const bool follows = run.empty() || piece.offset == run.back().offset + run.back().size;
      if (packet.pieces.size() > 1 || !piece.kept.empty() || !follows) break;
      run.push_back(piece);
      is_last = packet.first_frame + packet.frames >= end_frame;
    }
    if (run.empty()) return index + 1;
    std::string_view bytes =
        window_.view(run.front().offset, run.back().offset + run.back().size - run.front().offset);
    std::vector<std::string_view> packets;
    packets.reserve(run.size());
    for (const PacketPiece& piece : run)
      bytes.remove_prefix(packets.emplace_back(bytes.substr(0, piece.size)).size());
    codec.decode_ahead(packets);
    return index + run.size();
  }

  std::string_view contents_of(const PacketTable::Packet& packet) {
    const auto contents = [&](const PacketPiece& piece) {
      return piece.kept.empty() ? window_.view(piece.offset, piece.size) : piece.kept;
    };
    if (packet.pieces.size() == 1) return contents(packet.pieces.front());
    joined_.clear();
    for (const PacketPiece& piece : packet.pieces) joined_ += contents(piece);
    return joined_;
  }

  ByteSourcePtr source_;
  AudioFormat format_;
  PacketTable table_;
  CodecMaker make_codec_;
  ReadWindow window_{*source_};
  std::string joined_;
};

}  // namespace

std::unique_ptr<AudioDecoder> open_packets(ByteSourcePtr source, const AudioFormat& format,
                                           std::string_view table, CodecMaker make_codec) {
  return std::make_unique<PacketDecoder>(std::move(source), format, table, std::move(make_codec));
}

}  // namespace shardwave
