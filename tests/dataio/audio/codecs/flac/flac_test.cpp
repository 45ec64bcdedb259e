#include <gtest/gtest.h>

#include "flac_packets.h"
#include "shardwave/dataio/audio/codecs/flac/packet_group.h"
#include "support/simd_levels.h"

namespace shardwave::test {
namespace {

std::optional<Clip> copy_of(const std::optional<Planar>& samples) {
  if (!samples) return std::nullopt;
  Clip clip{{samples->frames, 8000, samples->channels}};
  for (int c = 0; c < samples->channels; ++c)
    std::ranges::copy(samples->channel(c), clip.planar().channel(c).begin());
  return clip;
}

/// As many packets as a group takes, or at times fewer.
struct Stream {
  explicit Stream(std::uint64_t seed) {
    const int channels = std::array{1, 2, 2, 1, 2, 3, 8}[seed % 7];
    FlacPackets writer(channels, std::array{16, 24, 8, 16, 20, 4, 12, 17}[seed % 8], seed);
    info = writer.stream_info();
    const std::uint64_t most = 8 / channels;
    for (std::uint64_t i = seed % 5 == 0 ? seed / 5 % most : 0; i < most; ++i)
      packets.push_back(writer.next());
  }

  std::vector<std::string_view> views() const {
    std::vector<std::string_view> all(packets.size());
    std::ranges::transform(packets, all.begin(), &FlacPackets::Packet::bytes);
    return all;
  }

  std::string info;
  std::vector<FlacPackets::Packet> packets;
};

TEST(Flac, OurDecoderAndLibflacGiveWhatWasEncoded) {
  for (std::uint64_t seed = 0; seed < 400; ++seed) {
    const Stream stream(seed);
    for (const auto& [bytes, truth] : stream.packets)
      ASSERT_TRUE(copy_of(make_libflac_codec(stream.info)->decode(bytes)) == truth) << seed;
    at_each_simd_level([&] {
      FlacPacketGroup group(stream.info);
      group.decode(stream.views());
      for (std::size_t i = 0; i < stream.packets.size(); ++i)
        ASSERT_TRUE(copy_of(group.samples_of(i)) == stream.packets[i].truth) << seed << " " << i;
    });
  }
}

TEST(Flac, SamplesOfMoreThan24BitsAreLeftToLibflac) {
  FlacPackets writer(1, 28, 0);
  const std::string info = writer.stream_info();
  const FlacPackets::Packet packet = writer.next();
  EXPECT_TRUE(copy_of(make_flac_codec(info)->decode(packet.bytes)) == packet.truth);
}

/// Most get a right checksum again, so that the damage reaches the decoder.
void damage(std::string& packet, RandomKey key) {
  packet.resize(packet.size() - 2);
  const std::size_t at =
      key.below(key.with("early").below(2) == 0 ? packet.size() : std::min<std::size_t>(packet.size(), 48));
  if (key.with("cut").below(8) == 0) {
    packet.resize(at);
  } else {
    packet[at] = static_cast<char>(packet[at] ^ (1U << key.with("bit").below(8)));
  }
  append_flac_checksum(packet);
  if (key.with("sum").below(8) == 0) ++packet.back();
}

TEST(Flac, ADamagedPacketFaresAsInLibflacAndHarmsNoOther) {
  int refused = 0;
  for (std::uint64_t seed = 0; seed < 1500; ++seed) {
    Stream stream(seed);
    damage(stream.packets[0].bytes, RandomKey(seed));
    const std::optional<Clip> expected =
        copy_of(make_libflac_codec(stream.info)->decode(stream.packets[0].bytes));
    refused += expected ? 0 : 1;
    const auto codec = make_flac_codec(stream.info);
    codec->decode_ahead(stream.views());
    for (const FlacPackets::Packet& packet : stream.packets)
      ASSERT_TRUE(copy_of(codec->decode(packet.bytes)) ==
                  (&packet == stream.packets.data() ? expected : packet.truth))
          << seed;
  }
  EXPECT_GT(refused, 300);
  EXPECT_LT(refused, 1200);
}

TEST(Flac, TheChecksumIsThatOfTheBitwiseDefinition) {
  std::string bytes;
  for (std::uint64_t size = 0; size < 700; ++size) {
    const auto so_far = static_cast<std::uint16_t>(RandomKey(size).bits());
    ASSERT_EQ(flac_checksum(bytes, so_far), bitwise_checksum(bytes, 16, 0x18005, so_far)) << size;
    bytes += static_cast<char>(RandomKey(size).with("byte").bits());
  }
}

}  // namespace
}  // namespace shardwave::test
