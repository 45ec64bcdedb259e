#include <array>
#include <bit>
#include <charconv>
#include <cstring>
#include <string>

#include "shardwave/dataio/audio/codecs/flac/flac_codec.h"
#include "shardwave/dataio/audio/headers/fields.h"
#include "shardwave/dataio/audio/samples/speakers.h"
#include "shardwave/dataio/core/text.h"

// RFC 9639, sections 8.2 and 9.
namespace shardwave {
namespace {

/// [n][b] is the checksum of the byte b with n zeros after it, so that eight bytes are taken at a time.
constexpr auto kChecksumTables = [] {
  std::array<std::array<std::uint16_t, 256>, 8> tables{};
  for (unsigned byte = 0; byte < 256; ++byte) {
    unsigned sum = byte << 8U;
    for (auto& table : tables) {
      for (int bit = 0; bit < 8; ++bit) sum = (sum << 1U) ^ ((sum & 0x8000U) != 0 ? 0x18005U : 0);
      table[byte] = static_cast<std::uint16_t>(sum);
    }
  }
  return tables;
}();

std::uint16_t checksum_by_table(std::string_view bytes, std::uint16_t so_far) {
  const auto* next = reinterpret_cast<const std::uint8_t*>(bytes.data());
  const auto* const end = next + bytes.size();
  const auto& tables = kChecksumTables;
  unsigned sum = so_far;
  for (; end - next >= 8; next += 8) {
    sum = tables[5][next[2]] ^ tables[4][next[3]] ^ tables[3][next[4]] ^ tables[2][next[5]] ^
          tables[1][next[6]] ^ tables[0][next[7]] ^ tables[7][next[0] ^ (sum >> 8U)] ^
          tables[6][next[1] ^ (sum & 0xFFU)];
  }
  for (; next != end; ++next) sum = (sum << 8U & 0xFFFFU) ^ tables[0][*next ^ (sum >> 8U)];
  return static_cast<std::uint16_t>(sum);
}

unsigned header_checksum(std::string_view bytes) {
  unsigned sum = 0;
  for (const char byte : bytes) {
    sum ^= static_cast<unsigned char>(byte);
    for (int bit = 0; bit < 8; ++bit) sum = (sum << 1U) ^ ((sum & 0x80U) != 0 ? 0x107U : 0);
  }
  return sum;
}

class HeaderFields {
 public:
  explicit HeaderFields(std::string_view bytes) : bytes_(bytes) {}

  std::uint64_t take(std::size_t size) {
    used_ += size;
    return big_endian_field(bytes_, used_ - size, size);
  }

  /// Coded like a character of UTF-8.
  std::uint64_t take_number() {
    const auto lead = static_cast<std::uint8_t>(take(1));
    const int length = std::countl_one(lead);
    std::uint64_t number = lead & (0x7FU >> static_cast<unsigned>(length));
    for (int i = 1; i < length; ++i) number = number << 6U | (take(1) & 0x3FU);
    return number;
  }

  std::uint64_t take_frames(std::uint64_t code) {
    if (code == 6 || code == 7) return take(code - 5) + 1;
    if (code == 1) return 192;
    return code < 6 ? 144U << code : 1U << code;
  }

  std::uint64_t take_rate_hz(std::uint64_t code) {
    constexpr std::array<std::uint64_t, 12> kRates{0,     88200, 176400, 192000, 8000,  16000,
                                                   22050, 24000, 32000,  44100,  48000, 96000};
    if (code < kRates.size()) return kRates[code];
    if (code == 12) return 1000 * take(1);
    return code == 13 ? take(2) : 10 * take(2);
  }

  bool take_checksum() {
    take(1);
    return used_ <= bytes_.size() && header_checksum(bytes_.substr(0, used_)) == 0;
  }

  std::size_t used() const { return used_; }

 private:
  std::string_view bytes_;
  std::size_t used_ = 0;
};

}  // namespace

AudioFormat flac_stream_format(std::string_view stream_info) {
  const std::uint64_t bits = big_endian_field(stream_info, 10, 8);
  return {.frames = static_cast<std::int64_t>(bits & 0xF'FFFF'FFFFU),
          .sample_rate_hz = static_cast<int>(bits >> 44U),
          .channels = static_cast<int>(bits >> 41U & 7U) + 1};
}

Speakers flac_speakers(std::string_view comments, int channels) {
  constexpr std::string_view kKey = "waveformatextensible_channel_mask=0x";
  constexpr std::size_t kMaxDigits = 32;
  // The vendor's name and the number of comments come first.
  std::size_t at = 4 + little_endian_field(comments, 0, 4) + 4;
  while (at + 4 <= comments.size()) {
    const std::string_view comment = comments.substr(at + 4, little_endian_field(comments, at, 4));
    at += 4 + comment.size();
    const std::string head = lower_case(comment.substr(0, kKey.size() + kMaxDigits));
    if (!head.starts_with(kKey)) continue;
    std::uint64_t mask = 0;
    std::from_chars(head.data() + kKey.size(), head.data() + head.size(), mask, 16);
    return speakers_in_mask(mask, channels);
  }
  return usual_speakers(channels);
}

std::optional<FlacHeader> parse_flac_header(std::string_view bytes, const AudioFormat& stream) {
  HeaderFields fields(bytes);
  const std::uint64_t codes = fields.take(4);
  const std::uint64_t frames_code = codes >> 12U & 15U;
  const std::uint64_t rate_code = codes >> 8U & 15U;
  const auto channel_code = static_cast<int>(codes >> 4U & 15U);
  if ((codes & 0xFFFE0001U) != 0xFFF80000U || frames_code == 0 || rate_code == 15 || channel_code > 10) {
    return std::nullopt;
  }
  FlacHeader header{.number = fields.take_number(),
                    .channel_code = channel_code,
                    .bits_code = static_cast<int>(codes >> 1U & 7U)};
  header.format.frames = static_cast<std::int64_t>(fields.take_frames(frames_code));
  header.format.sample_rate_hz =
      rate_code == 0 ? stream.sample_rate_hz : static_cast<int>(fields.take_rate_hz(rate_code));
  header.format.channels = channel_code < 8 ? channel_code + 1 : 2;
  if (!fields.take_checksum()) return std::nullopt;
  header.bytes = fields.used();
  return header;
}

std::uint16_t flac_checksum(std::string_view bytes, std::uint16_t so_far) {
  // The polynomial x^16 + x^15 + x^2 + 1 divides its own 64th power, which has the same four terms in whole
  // words. Dividing by that takes three XORs a word, and leaves the table only the remainder.
  constexpr std::size_t kWords = 16;
  using Words = std::array<std::uint64_t, kWords>;
  if (bytes.size() < 2 * sizeof(Words)) return checksum_by_table(bytes, so_far);
  const auto take_word = [&](std::size_t i) {
    std::uint64_t word = 0;
    std::memcpy(&word, bytes.data() + (i * sizeof word), sizeof word);
    return word;
  };
  Words quotient{};
  std::uint64_t latest = __builtin_bswap16(so_far);
  for (; bytes.size() >= 2 * sizeof(Words); bytes.remove_prefix(sizeof(Words))) {
#pragma GCC unroll 16
    for (std::size_t i = 0; i < kWords; ++i) {
      latest ^= take_word(i) ^ quotient[i] ^ quotient[(i + 2) % kWords];
      quotient[i] = latest;
    }
  }
  Words rest{};
  for (std::size_t i = 0; i < kWords; ++i)
    rest[i] = take_word(i) ^ quotient[i] ^ (i + 2 < kWords ? quotient[i + 2] : 0);
  rest[0] ^= latest;
  return checksum_by_table(bytes.substr(sizeof rest), checksum_by_table(text_of(record_bytes(rest)), 0));
}

}  // namespace shardwave
