#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "shardwave/dataio/io/byte_source.h"

namespace shardwave {

/// A file in a tar. A link has the bytes of its target.
struct TarMember {
  enum class Fault : std::uint8_t { kNone, kLinkToNothing, kSparse };

  /// Without a leading "/" or "./".
  std::string name;
  std::uint64_t offset = 0;
  std::uint64_t size = 0;
  Fault fault = Fault::kNone;
};

/// Whether a file that starts with `head` is a plain tar.
bool is_tar(std::string_view head);

/// The files in a V7, ustar, GNU or pax tar, or in several that were joined end to end. Only headers are
/// read. Throws DataError if it is compressed, cut short or damaged.
std::vector<TarMember> list_tar(const ByteSource& tar);

/// Throws DataError, naming `tar`, if the member's bytes cannot be read in place.
void check_in_place(const TarMember& member, const std::string& tar);

}  // namespace shardwave
