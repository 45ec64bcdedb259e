#include "shardwave/dataio/audio/containers/mpeg_sync.h"

#include <algorithm>

#include "shardwave/dataio/audio/headers/tags.h"

namespace shardwave {

void MpegSync::measure_free_format(std::uint64_t offset) {
  constexpr std::uint64_t kMinBytes = 48;
  constexpr std::uint64_t kMaxBytes = 2880;
  const std::optional<MpegHeader> first = parse_mpeg_header(window_.view(offset, kMpegHeaderBytes));
  if (!first || first->layer == 1 || first->unpadded_bytes > 0) return;
  for (free_bytes_ = kMinBytes; free_bytes_ <= kMaxBytes; ++free_bytes_) {
    if (chain_starts_at(offset, kLongChain)) return;
  }
  free_bytes_ = 0;
}

std::optional<MpegHeader> MpegSync::header_at(std::uint64_t offset) {
  if (offset + kMpegHeaderBytes > end_) return std::nullopt;
  std::optional<MpegHeader> header = parse_mpeg_header(window_.view(offset, kMpegHeaderBytes));
  if (!header || (header->unpadded_bytes == 0) != (free_bytes_ > 0)) return std::nullopt;
  header->unpadded_bytes += free_bytes_;
  return header;
}

bool MpegSync::tag_starts_at(std::uint64_t offset) {
  return tag_bytes(window_.view(offset, kTagHeadBytes)) > 0;
}

std::uint64_t MpegSync::after_tags_and_padding(std::uint64_t offset) {
  while (offset < end_) {
    const std::string_view bytes = window_.from(offset, 4096);
    const std::uint64_t zeros = std::min(bytes.find_first_not_of('\0'), bytes.size());
    const std::uint64_t size = zeros + tag_bytes(bytes);
    if (size == 0) break;
    offset += size;
  }
  return offset;
}

bool MpegSync::chain_starts_at(std::uint64_t offset, int packets) {
  const std::optional<MpegHeader> first = header_at(offset);
  if (!first) return false;
  for (int i = 1; i < packets; ++i) {
    offset += header_at(offset).value().bytes();
    if (offset == end_ && packets == kShortChain) return true;
    const std::optional<MpegHeader> next = header_at(offset);
    if (!next || !next->continues(*first)) return false;
  }
  return true;
}

template <class Accept>
std::optional<std::uint64_t> MpegSync::find_header(std::uint64_t begin, std::uint64_t limit,
                                                   const Accept& accept) {
  // A whole chain is brought into the window, so that looking ahead does not move it.
  constexpr std::uint64_t kChainBytes = 32 << 10;
  for (std::uint64_t offset = begin; offset < std::min(limit, end_); ++offset) {
    if (window_.from(offset, kChainBytes)[0] != '\xFF') continue;
    const std::optional<MpegHeader> header = header_at(offset);
    if (header && accept(offset, *header)) return offset;
  }
  return std::nullopt;
}

std::optional<std::uint64_t> MpegSync::find_chain(std::uint64_t begin, std::uint64_t limit) {
  return find_header(begin, limit, [&](std::uint64_t offset, const MpegHeader&) {
    return chain_starts_at(offset, kLongChain);
  });
}

std::optional<std::uint64_t> MpegSync::find_chain_of(const MpegHeader& stream, std::uint64_t begin,
                                                     std::uint64_t limit) {
  return find_header(begin, limit, [&](std::uint64_t offset, const MpegHeader& header) {
    return header.continues(stream) && chain_starts_at(offset, kShortChain);
  });
}

std::optional<std::uint64_t> MpegSync::find_next_packet(const MpegHeader& last, std::uint64_t begin,
                                                        std::uint64_t limit) {
  // One place in millions has all the bits of a stream by chance, so that is trusted only close by.
  constexpr std::uint64_t kCloseBytes = 4096;
  return find_header(begin, limit, [&](std::uint64_t offset, const MpegHeader& header) {
    if (!header.continues(last)) return chain_starts_at(offset, kLongChain);
    return (offset - begin <= kCloseBytes && header.has_flags_of(last)) ||
           chain_starts_at(offset, kShortChain);
  });
}

}  // namespace shardwave
