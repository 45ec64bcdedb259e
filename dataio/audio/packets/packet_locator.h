#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string_view>
#include <vector>

#include "shardwave/dataio/audio/headers/read_window.h"
#include "shardwave/dataio/audio/packets/packet_table.h"

namespace shardwave {

/// Finds where in the file the packets lie that another library's parser hands out. The pieces are compared
/// byte for byte, and what is not found is kept, so they are right for any container.
class PacketLocator {
 public:
  explicit PacketLocator(const ByteSource& source) : window_(source) {}

  /// `near` is at or shortly before the packet, if the parser knows that much. The result is valid until the
  /// next call, and while `packet` is.
  std::span<const PacketPiece> locate(std::string_view packet, std::optional<std::uint64_t> near);

 private:
  ReadWindow window_;
  std::uint64_t cursor_ = 0;
  std::optional<std::uint64_t> last_near_;
  std::vector<PacketPiece> pieces_;
};

}  // namespace shardwave
