#pragma once

#include <array>
#include <cstdint>
#include <string>
#include <string_view>

#include "shardwave/dataio/core/json_fwd.h"
#include "shardwave/dataio/table/column.h"

// A shard holds one column's cells for a run of rows, then a ShardEntry for each, then in version 2 a
// SampleForm for each, then a ShardFooter. docs/shard-format.md is the contract.
namespace shardwave {

struct ShardEntry {
  std::uint64_t offset = 0;
  std::uint64_t size = 0;
  std::uint64_t checksum = 0;
  /// Zero in a column that is not audio.
  std::int64_t frames = 0;
  std::int32_t sample_rate_hz = 0;
  std::int32_t channels = 0;
};

/// What a clip has besides its format.
struct SampleForm {
  /// Its stored samples are multiplied by 2 to this power.
  std::int32_t exponent = 0;
  std::uint32_t speakers = 0;

  bool operator==(const SampleForm&) const = default;
};

struct ShardFooter {
  static constexpr std::uint64_t kMagic = 0x44'52'41'48'53'57'53'89;  // "\x89SWSHARD"
  static constexpr std::uint64_t kVersionWithoutForms = 1;
  static constexpr std::uint64_t kVersion = 2;

  std::uint64_t rows = 0;
  std::uint64_t entries_checksum = 0;
  std::uint64_t version = kVersionWithoutForms;
  std::uint64_t magic = kMagic;
};

/// As dataset.json spells each CellEncoding, in their order.
inline constexpr auto kCellEncodingNames =
    std::to_array<std::string_view>({"pcm16", "float32", "audio_file", "raw", "npy", "utf8", "pcm"});
inline std::string_view name_of(CellEncoding encoding) {
  return kCellEncodingNames.at(static_cast<std::size_t>(encoding));
}

/// What dataset.json says of a shard.
struct ShardInfo {
  std::string path;
  std::uint64_t rows = 0;
  std::uint64_t bytes = 0;
  /// Of the entries, in hexadecimal.
  std::string checksum;
};

void to_json(Json& json, const ShardInfo& info);
void from_json(const Json& json, ShardInfo& info);

}  // namespace shardwave
