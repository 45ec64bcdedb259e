#include "shardwave/dataio/columns/spread_checksum.h"

#include <algorithm>

namespace shardwave {

std::uint64_t spread_checksum(const ByteSource& bytes, std::uint64_t most_bytes) {
  if (bytes.size() <= most_bytes) return checksum(bytes.read_text(0, bytes.size()));
  constexpr std::uint64_t kBlocks = 5;
  const std::uint64_t block_bytes = std::min<std::uint64_t>(bytes.size(), 4096);
  const std::uint64_t last = bytes.size() - block_bytes;
  std::uint64_t sum = 0;
  for (std::uint64_t block = 0; block < kBlocks; ++block)
    sum = checksum(bytes.read_text(last * block / (kBlocks - 1), block_bytes), sum);
  return sum;
}

}  // namespace shardwave
