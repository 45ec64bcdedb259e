#pragma once

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <string>
#include <vector>

#include "shardwave/dataio/core/random.h"
#include "support/clips.h"

// Writes FLAC packets bit by bit, and makes at random each choice that RFC 9639 leaves to an encoder.
namespace shardwave::test {

inline unsigned bitwise_checksum(std::string_view bytes, unsigned width, unsigned polynomial,
                                 unsigned sum = 0) {
  for (const char byte : bytes) {
    sum ^= unsigned{static_cast<unsigned char>(byte)} << (width - 8);
    for (int bit = 0; bit < 8; ++bit) sum = (sum << 1U) ^ (sum >> (width - 1) != 0 ? polynomial : 0);
  }
  return sum;
}

inline void append_flac_checksum(std::string& packet) {
  const unsigned sum = bitwise_checksum(packet, 16, 0x18005);
  packet += {static_cast<char>(sum >> 8U), static_cast<char>(sum)};
}

class FlacPackets {
 public:
  struct Packet {
    std::string bytes;
    Clip truth;
  };

  FlacPackets(int channels, int bits, std::uint64_t seed) : channels_(channels), bits_(bits), key_(seed) {}

  std::string stream_info() {
    start();
    put(16, 16);
    put(65535, 16);
    put(0, 48);
    put(8000, 20);
    put(channels_ - 1, 3);
    put(bits_ - 1, 5);
    return bytes_ + std::string(20, '\0');
  }

  Packet next() {
    const std::int64_t frames =
        std::array<std::int64_t, 4>{256, 192, 1 + below(40), 1 + below(300)}[below(4)];
    const std::int64_t code = channels_ == 2 && below(4) > 0 ? 8 + below(3) : channels_ - 1;
    start();
    put(0xFFF8'70, 24);
    put(code, 4);
    put(bits_ == 16 ? 8 : 0, 4);
    put(0, 8);
    put(frames - 1, 16);
    put(bitwise_checksum(bytes_, 8, 0x107), 8);
    Clip truth{{frames, 8000, channels_}};
    std::vector<Values> channels;
    for (int c = 0; c < channels_; ++c) {
      std::ranges::transform(
          channels.emplace_back(signal(frames)), truth.planar().channel(c).begin(),
          [&](std::int64_t sample) { return std::ldexp(static_cast<float>(sample), 1 - bits_); });
    }
    const int side = code == 9 ? 0 : 1;
    for (std::int64_t i = 0; code >= 8 && i < frames; ++i) {
      const std::int64_t mid = (channels[0][i] + channels[1][i]) >> 1;
      channels[side][i] = channels[0][i] - channels[1][i];
      if (code == 10) channels[0][i] = mid;
    }
    for (int c = 0; c < channels_; ++c) put_subframe(channels[c], bits_ + (code >= 8 && c == side ? 1 : 0));
    append_flac_checksum(bytes_);
    return {bytes_, truth};
  }

 private:
  using Values = std::vector<std::int64_t>;

  std::int64_t below(std::int64_t end) {
    return static_cast<std::int64_t>(key_.with(++draws_).below(static_cast<std::uint64_t>(end)));
  }
  std::int64_t of_width(std::int64_t bits) {
    const std::int64_t half = std::int64_t{1} << (bits - 1);
    return below(8) == 0 ? -half : below(2 * half) - half;
  }

  void start() {
    bytes_.clear();
    written_ = 0;
  }
  void put(std::int64_t value, std::int64_t bits) {
    for (; bits > 0; ++written_) {
      if (written_ % 8 == 0) bytes_ += '\0';
      bytes_.back() = static_cast<char>(bytes_.back() | ((value >> --bits) & 1) << (7 - (written_ % 8)));
    }
  }
  void put_unary(std::int64_t zeros) {
    for (; zeros > 0; --zeros) put(0, 1);
    put(1, 1);
  }

  Values signal(std::int64_t frames) {
    const std::int64_t width = below(2) == 0 ? bits_ : 1 + below(bits_);
    const std::int64_t wasted = below(4) == 0 ? below(1 + bits_ - width) : 0;
    Values samples(static_cast<std::size_t>(frames), of_width(width) << wasted);
    if (below(10) > 0) std::ranges::generate(samples, [&] { return of_width(width) << wasted; });
    return samples;
  }

  void put_subframe(Values samples, std::int64_t bits) {
    std::uint64_t all = 0;
    for (const std::int64_t sample : samples) all |= static_cast<std::uint64_t>(sample);
    const int wasted = all == 0 ? 0 : std::countr_zero(all);
    for (std::int64_t& sample : samples) sample >>= wasted;
    const std::int64_t frames = std::ssize(samples);
    const bool is_linear = frames > 1 && below(3) > 0;
    const std::int64_t order =
        is_linear ? 1 + below(std::min(frames - 1, most_order_)) : below(std::min<std::int64_t>(frames, 5));
    const std::int64_t precision = 1 + below(order > 16 ? 14 : 15);
    const std::int64_t shift = is_linear ? std::min<std::int64_t>(15, precision - 1 + below(3)) : 0;
    Values weights =
        std::array<Values, 5>{{{}, {1}, {2, -1}, {3, -3, 1}, {4, -6, 4, -1}}}[is_linear ? 0 : order];
    while (std::ssize(weights) < order) weights.push_back(of_width(precision));

    std::int64_t kind = is_linear ? 31 + order : 8 + order;
    if (below(12) == 0 || bits > 25) kind = 1;
    if (std::ranges::count(samples, samples[0]) == frames) kind = 0;
    put(kind, 7);
    put(wasted > 0 ? 1 : 0, 1);
    if (wasted > 0) put_unary(wasted - 1);
    for (std::int64_t i = 0; i < (kind > 1 ? order : std::array<std::int64_t, 2>{1, frames}[kind]); ++i)
      put(samples[i], bits - wasted);
    if (kind >= 32) {
      put(precision - 1, 4);
      put(shift, 5);
      for (const std::int64_t weight : weights) put(weight, precision);
    }
    if (kind > 1) put_residuals(samples, weights, shift);
  }

  void put_residuals(const Values& samples, const Values& weights, std::int64_t shift) {
    std::int64_t halvings = below(1 + std::countr_zero(samples.size()));
    while (samples.size() >> halvings <= weights.size()) --halvings;
    const std::int64_t parameter_bits = bits_ <= 12 ? 4 + below(2) : 5;
    put(parameter_bits - 4, 2);
    put(halvings, 4);
    Values part;
    for (std::size_t frame = weights.size(); frame < samples.size(); ++frame) {
      std::int64_t sum = 0;
      for (std::size_t i = 0; i < weights.size(); ++i) sum += weights[i] * samples[frame - 1 - i];
      part.push_back(samples[frame] - (sum >> shift));
      if ((frame + 1) % (samples.size() >> halvings) == 0)
        put_partition(std::exchange(part, {}), parameter_bits);
    }
  }

  void put_partition(const Values& part, std::int64_t parameter_bits) {
    const auto folded = [](std::int64_t value) { return (2 * value) ^ (value >> 63); };
    const auto width = static_cast<std::int64_t>(
        std::bit_width(static_cast<std::uint64_t>(folded(std::ranges::max(part, {}, folded)))));
    const std::int64_t escape = (1 << parameter_bits) - 1;
    const std::int64_t low_bits = std::clamp<std::int64_t>(width - below(8), 0, escape - 1);
    if (below(10) == 0 && width < 32) {
      put(escape, parameter_bits);
      put(width, 5);
      for (const std::int64_t value : part) put(value, width);
      return;
    }
    put(low_bits, parameter_bits);
    for (const std::int64_t value : part) {
      put_unary(folded(value) >> low_bits);
      put(folded(value), low_bits);
    }
  }

  int channels_;
  int bits_;
  RandomKey key_;
  std::uint64_t draws_ = 0;
  std::int64_t most_order_ = std::array<std::int64_t, 3>{8, 12, 32}[below(3)];
  std::string bytes_;
  std::int64_t written_ = 0;
};

}  // namespace shardwave::test
