#include "shardwave/dataio/audio/codecs/flac/packet_group.h"

#include <algorithm>
#include <array>

#include "shardwave/dataio/audio/codecs/flac/predictor.h"
#include "shardwave/dataio/audio/headers/fields.h"

namespace shardwave {
namespace {

constexpr unsigned kLeastBits = 4;
constexpr unsigned kMostBits = 24;
constexpr std::int64_t kMostFrames = 65535;
constexpr std::size_t kChecksumBytes = 2;

/// The difference of two channels needs one more bit.
bool is_side(int channel_code, int channel) {
  return channel_code >= kLeftAndSide && channel == (channel_code == kSideAndRight ? 0 : 1);
}

}  // namespace

FlacPacketGroup::FlacPacketGroup(std::string_view stream_info)
    : stream_(flac_stream_format(stream_info)),
      stream_bits_(static_cast<unsigned>(big_endian_field(stream_info, 12, 2) >> 4U & 31U) + 1) {}

std::size_t FlacPacketGroup::most_packets() const {
  return kPredictorLanes / static_cast<std::size_t>(stream_.channels);
}

unsigned FlacPacketGroup::bits_of(const FlacHeader& header) const {
  constexpr std::array<unsigned, 8> kBits{0, 8, 12, 0, 16, 20, 24, 32};
  return header.bits_code == 0 ? stream_bits_ : kBits.at(static_cast<std::size_t>(header.bits_code));
}

void FlacPacketGroup::decode(std::span<const std::string_view> packets) {
  packets_.clear();
  subframes_.clear();
  std::int64_t longest = 0;
  for (const std::string_view packet : packets) {
    const std::optional<FlacHeader> header = parse_flac_header(packet, stream_);
    const bool is_usual = header && packets_.size() < most_packets() &&
                          header->format.channels == stream_.channels &&
                          header->format.frames <= kMostFrames && bits_of(*header) >= kLeastBits &&
                          bits_of(*header) <= kMostBits;
    packets_.push_back({is_usual ? header : std::nullopt});
    if (is_usual) longest = std::max(longest, header->format.frames);
  }
  // Rows a power of two apart would compete for the same lines of the CPU's cache.
  constexpr std::size_t kSkew = 80;
  const std::size_t stride = predictor_room(static_cast<std::size_t>(longest)) + kSkew;
  values_.resize(std::max(values_.size(), kPredictorLanes * stride));
  for (std::size_t i = 0; i < packets.size(); ++i) {
    auto& [header, first_subframe] = packets_[i];
    first_subframe = subframes_.size();
    if (!header || add_subframes(packets[i], *header, stride)) continue;
    header.reset();
    subframes_.resize(first_subframe);
  }
  restore_samples(subframes_);
}

bool FlacPacketGroup::add_subframes(std::string_view packet, const FlacHeader& header, std::size_t stride) {
  if (flac_checksum(packet, 0) != 0) return false;
  BitReader bits{packet, 8 * header.bytes};
  for (int channel = 0; channel < header.format.channels; ++channel) {
    subframes_.push_back({.samples = std::span(values_).subspan(
                              subframes_.size() * stride, static_cast<std::size_t>(header.format.frames)),
                          .bits = bits_of(header) + (is_side(header.channel_code, channel) ? 1 : 0)});
    if (!read_subframe(bits, subframes_.back())) return false;
  }
  const bool is_padded_with_zeros = bits.take(static_cast<unsigned>(-bits.position % 8)) == 0;
  return is_padded_with_zeros && (bits.position / 8) + kChecksumBytes == packet.size();
}

std::optional<Planar> FlacPacketGroup::samples_of(std::size_t packet) {
  const auto& [header, first_subframe] = packets_.at(packet);
  if (!header) return std::nullopt;
  const Planar out = floats_.view(stream_.channels, header->format.frames);
  const auto channels = std::span(subframes_).subspan(first_subframe, static_cast<std::size_t>(out.channels));
  return flac_to_floats(channels, header->channel_code, bits_of(*header), out) ? std::optional(out)
                                                                               : std::nullopt;
}

}  // namespace shardwave
