#include "shardwave/dataio/audio/containers/sndfile_speakers.h"

#include <sndfile.h>

#include <algorithm>
#include <array>
#include <bit>
#include <iterator>
#include <utility>
#include <vector>

#include "shardwave/dataio/audio/headers/chunks.h"
#include "shardwave/dataio/audio/headers/fields.h"
#include "shardwave/dataio/audio/samples/speakers.h"

namespace shardwave {
namespace {

/// 0 for a position that WAV does not have.
Speakers bit_of_position(int position) {
  constexpr auto kInWavOrder = std::to_array<int>(
      {SF_CHANNEL_MAP_LEFT, SF_CHANNEL_MAP_RIGHT, SF_CHANNEL_MAP_CENTER, SF_CHANNEL_MAP_LFE,
       SF_CHANNEL_MAP_REAR_LEFT, SF_CHANNEL_MAP_REAR_RIGHT, SF_CHANNEL_MAP_FRONT_LEFT_OF_CENTER,
       SF_CHANNEL_MAP_FRONT_RIGHT_OF_CENTER, SF_CHANNEL_MAP_REAR_CENTER, SF_CHANNEL_MAP_SIDE_LEFT,
       SF_CHANNEL_MAP_SIDE_RIGHT, SF_CHANNEL_MAP_TOP_CENTER, SF_CHANNEL_MAP_TOP_FRONT_LEFT,
       SF_CHANNEL_MAP_TOP_FRONT_CENTER, SF_CHANNEL_MAP_TOP_FRONT_RIGHT, SF_CHANNEL_MAP_TOP_REAR_LEFT,
       SF_CHANNEL_MAP_TOP_REAR_CENTER, SF_CHANNEL_MAP_TOP_REAR_RIGHT});
  if (position == SF_CHANNEL_MAP_FRONT_LEFT) return bit_of(Speaker::kFrontLeft);
  if (position == SF_CHANNEL_MAP_FRONT_RIGHT) return bit_of(Speaker::kFrontRight);
  if (position == SF_CHANNEL_MAP_FRONT_CENTER) return bit_of(Speaker::kCentre);
  const auto* const found = std::ranges::find(kInWavOrder, position);
  return found == kInWavOrder.end() ? 0 : bit_of(static_cast<Speaker>(found - kInWavOrder.begin()));
}

/// Apple's layouts in AIFF and CAF, of which libsndfile knows only some of those that have a name.
std::vector<Speakers> apple_layout(const ByteSource& source, int channels) {
  const std::string head = source.read_text(0, 4);
  std::optional<Chunk> chunk;
  if (head == "FORM") chunk = find_chunk(source, kAiffChunks, "CHAN");
  if (head == "caff") chunk = find_chunk(source, kCafChunks, "chan");
  if (!chunk) return {};
  constexpr std::uint64_t kByLabels = 0;
  constexpr std::uint64_t kByMask = 1;
  constexpr std::size_t kHeaderBytes = 12;
  constexpr std::size_t kLabelBytes = 20;
  const auto count = static_cast<std::size_t>(channels);
  const std::string layout = chunk->head(source, kHeaderBytes + (count * kLabelBytes));
  const std::uint64_t tag = big_endian_field(layout, 0, 2);
  // Labels count WAV's loudspeakers from 1. Here they are written as letters from 'a'.
  constexpr auto kNamed = std::to_array<std::pair<std::uint64_t, std::string_view>>(
      {{108, "abef"},     {113, "abc"},      {114, "cab"},    {115, "abci"},    {116, "cabi"},
       {117, "abcef"},    {118, "abefc"},    {119, "acbef"},  {120, "cabef"},   {121, "abcdef"},
       {122, "abefcd"},   {123, "acbefd"},   {124, "cabefd"}, {125, "abcdefi"}, {126, "abcdefgh"},
       {127, "cghabefd"}, {128, "abcdjkef"}, {131, "abi"},    {132, "abef"},    {133, "abd"},
       {134, "abdi"},     {135, "abdef"},    {136, "abcd"},   {137, "abcdi"},   {138, "abefd"}});
  std::vector<Speakers> bits;
  for (const auto& [named, letters] : kNamed) {
    for (const char letter : named == tag ? letters : "")
      bits.push_back(bit_of(static_cast<Speaker>(letter - 'a')));
  }
  for (auto mask = static_cast<Speakers>(big_endian_field(layout, 4, 4)); tag == kByMask && mask != 0;
       mask &= mask - 1)
    bits.push_back(mask & -mask);
  for (std::size_t c = 0; tag == kByLabels && c < count; ++c) {
    const std::uint64_t index = big_endian_field(layout, kHeaderBytes + (c * kLabelBytes), 4) - 1;
    bits.push_back(index <= static_cast<std::uint64_t>(Speaker::kTopBackRight)
                       ? bit_of(static_cast<Speaker>(index))
                       : 0);
  }
  return bits;
}

}  // namespace

SndfileSpeakers sndfile_speakers(const ByteSource& source, std::span<const int> map, int channels) {
  if (channels <= 2) return {};
  std::vector<Speakers> bits = apple_layout(source, channels);
  if (bits.empty()) std::ranges::transform(map, std::back_inserter(bits), bit_of_position);
  Speakers mask = 0;
  for (const Speakers bit : bits) mask |= bit;
  if (std::ssize(bits) != channels) return {};
  SndfileSpeakers found{.speakers = speakers_in_mask(mask, channels)};
  if (found.speakers == 0 || std::ranges::is_sorted(bits)) return found;
  found.order.resize(bits.size());
  for (std::size_t stored = 0; stored < bits.size(); ++stored)
    found.order.at(static_cast<std::size_t>(std::popcount(mask & (bits[stored] - 1)))) =
        static_cast<char>(stored);
  return found;
}

}  // namespace shardwave
