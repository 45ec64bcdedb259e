#include "shardwave/dataio/audio/headers/tags.h"

#include <string>

#include "shardwave/dataio/audio/headers/fields.h"

namespace shardwave {
namespace {

constexpr std::uint64_t kId3v1Bytes = 128;
constexpr std::uint64_t kApeHeaderBytes = 32;

std::uint64_t id3v2_bytes(std::string_view head) {
  constexpr std::uint64_t kHeaderBytes = 10;
  if (!head.starts_with("ID3") || head.size() < kHeaderBytes) return 0;
  std::uint64_t size = 0;
  for (std::size_t i = 6; i < kHeaderBytes; ++i) size = size << 7U | (big_endian_field(head, i, 1) & 0x7FU);
  const bool has_footer = (big_endian_field(head, 5, 1) & 0x10U) != 0;
  return size + (has_footer ? 2 * kHeaderBytes : kHeaderBytes);
}

}  // namespace

std::uint64_t tag_bytes(std::string_view head) {
  if (head.starts_with("TAG")) return kId3v1Bytes;
  if (head.starts_with("APETAGEX")) return kApeHeaderBytes + little_endian_field(head, 12, 4);
  return id3v2_bytes(head);
}

std::uint64_t after_leading_tags(const ByteSource& source) {
  std::uint64_t offset = 0;
  while (const std::uint64_t size = id3v2_bytes(source.read_text(offset, kTagHeadBytes))) offset += size;
  return offset;
}

std::uint64_t before_trailing_tags(const ByteSource& source) {
  std::uint64_t end = source.size();
  if (end >= kId3v1Bytes && source.read_text(end - kId3v1Bytes, 3) == "TAG") end -= kId3v1Bytes;
  if (end < kApeHeaderBytes) return end;
  const std::string footer = source.read_text(end - kApeHeaderBytes, kApeHeaderBytes);
  if (!footer.starts_with("APETAGEX")) return end;
  const bool has_header = little_endian_field(footer, 20, 4) >> 31U != 0;
  const std::uint64_t size = little_endian_field(footer, 12, 4) + (has_header ? kApeHeaderBytes : 0);
  return size <= end ? end - size : end;
}

}  // namespace shardwave
