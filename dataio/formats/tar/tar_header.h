#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace shardwave {

inline constexpr std::uint64_t kTarBlockBytes = 512;

struct TarHeader {
  std::string name;
  std::string link;
  std::uint64_t size = 0;
  char type = '0';
  bool sparse_map_continues = false;
};

/// What pax and GNU headers say about the member that follows them.
struct TarExtension {
  std::optional<std::string> name;
  std::optional<std::string> link;
  std::optional<std::uint64_t> size;
  bool sparse = false;
  /// Whether there was such a header.
  bool pending = false;
};

/// Empty unless `block`, of kTarBlockBytes, has a size and matches its checksum.
std::optional<TarHeader> parse_tar_header(std::string_view block);

/// Returns false if the records are malformed.
bool parse_pax_records(std::string_view text, TarExtension& extension);

}  // namespace shardwave
