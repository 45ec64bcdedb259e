#include "shardwave/dataio/audio/packets/packet_locator.h"

#include <algorithm>
#include <cstring>

namespace shardwave {

std::span<const PacketPiece> PacketLocator::locate(std::string_view packet,
                                                   std::optional<std::uint64_t> near) {
  constexpr std::size_t kProbeBytes = 16;
  constexpr std::uint64_t kSearchBytes = 64 << 10;
  constexpr int kMaxMissesInARow = 4;
  // Packets that share a block or page all have its position.
  if (near && near != last_near_) cursor_ = *near;
  if (near) last_near_ = near;
  pieces_.clear();
  for (int misses = 0; !packet.empty();) {
    const std::string_view probe = misses < kMaxMissesInARow ? packet.substr(0, kProbeBytes) : packet;
    const std::string_view ahead = window_.view(cursor_, kSearchBytes);
    const void* const found = misses < kMaxMissesInARow && !ahead.empty()
                                  ? ::memmem(ahead.data(), ahead.size(), probe.data(), probe.size())
                                  : nullptr;
    if (found == nullptr) {
      pieces_.push_back({.size = probe.size(), .kept = probe});
      ++misses;
    } else {
      const std::uint64_t offset =
          cursor_ + static_cast<std::uint64_t>(static_cast<const char*>(found) - ahead.data());
      const auto differs = std::ranges::mismatch(packet, window_.view(offset, packet.size()));
      pieces_.push_back({offset, static_cast<std::uint64_t>(differs.in1 - packet.begin())});
      cursor_ = offset + pieces_.back().size;
      misses = 0;
    }
    packet.remove_prefix(pieces_.back().size);
  }
  if (pieces_.empty()) pieces_.push_back({.offset = cursor_});
  return pieces_;
}

}  // namespace shardwave
