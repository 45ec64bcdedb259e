#include "shardwave/dataio/audio/codecs/flac/subframe.h"

#include <algorithm>
#include <cstdlib>

#include "shardwave/dataio/audio/codecs/flac/predictor.h"
#include "shardwave/dataio/audio/codecs/flac/rice.h"

// RFC 9639, section 9.2.
namespace shardwave {
namespace {

constexpr unsigned kConstant = 0;
constexpr unsigned kVerbatim = 1;
constexpr unsigned kFirstFixed = 8;
constexpr unsigned kFirstLinear = 32;

constexpr std::array<std::array<std::int32_t, 4>, 5> kFixedWeights{
    {{}, {1}, {2, -1}, {3, -3, 1}, {4, -6, 4, -1}}};

void read_plain(BitReader& bits, unsigned width, std::span<std::int32_t> out) {
  for (std::int32_t& value : out) value = bits.take_signed(width);
}

bool read_weights(BitReader& bits, FlacSubframe& subframe) {
  const unsigned precision = bits.take(4) + 1;
  subframe.shift = bits.take(5);
  read_plain(bits, precision, std::span(subframe.weights).first(subframe.order));
  return precision < 16 && subframe.shift < 16 && subframe.total_weight() <= kMaxTotalWeight;
}

bool read_residuals(BitReader& bits, const FlacSubframe& subframe) {
  const unsigned parameter_bits = 4 + bits.take(2);
  const unsigned halvings = bits.take(4);
  const std::size_t frames = subframe.samples.size();
  const std::size_t length = frames >> halvings;
  if (parameter_bits > 5 || length << halvings != frames || length < subframe.order) return false;
  for (std::size_t first = 0; first < frames; first += length) {
    const auto part = subframe.samples.subspan(first, length).subspan(first == 0 ? subframe.order : 0);
    const unsigned low_bits = bits.take(parameter_bits);
    if (low_bits == (1U << parameter_bits) - 1) {
      read_plain(bits, bits.take(5), part);
    } else if (!read_rice(bits, low_bits, part)) {
      return false;
    }
  }
  return true;
}

}  // namespace

std::int64_t FlacSubframe::total_weight() const {
  std::int64_t total = 0;
  for (const std::int32_t weight : weights) total += std::abs(weight);
  return total;
}

bool read_subframe(BitReader& bits, FlacSubframe& subframe) {
  const unsigned kind = bits.take(7);
  const std::uint64_t wasted_bits = bits.take(1) == 0 ? 0 : bits.take_unary() + 1;
  if (wasted_bits >= subframe.bits) return false;
  subframe.wasted_bits = static_cast<unsigned>(wasted_bits);
  subframe.bits -= subframe.wasted_bits;
  if (kind == kConstant) {
    std::ranges::fill(subframe.samples, bits.take_signed(subframe.bits));
    return true;
  }
  if (kind == kVerbatim) {
    read_plain(bits, subframe.bits, subframe.samples);
    return true;
  }
  const bool is_fixed = kind >= kFirstFixed && kind < kFirstFixed + kFixedWeights.size();
  if (!is_fixed && (kind < kFirstLinear || kind >= kFirstLinear + FlacSubframe::kMaxOrder)) return false;
  subframe.order = is_fixed ? kind - kFirstFixed : kind - kFirstLinear + 1;
  if (subframe.order >= subframe.samples.size()) return false;
  read_plain(bits, subframe.bits, subframe.samples.first(subframe.order));
  if (is_fixed) std::ranges::copy(kFixedWeights[subframe.order], subframe.weights.begin());
  return (is_fixed || read_weights(bits, subframe)) && read_residuals(bits, subframe);
}

}  // namespace shardwave
