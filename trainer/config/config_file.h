#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "shardwave/dataio/core/error.h"
#include "shardwave/dataio/core/json_fwd.h"

namespace shardwave {

/// One key as the user wrote it. Values stay text, because only the key's reader knows their type.
struct ConfigEntry {
  enum class Kind : std::uint8_t { kEmpty, kScalar, kList };

  /// With its sections: "data.source".
  std::string key;
  Place place;
  Kind kind = Kind::kEmpty;
  std::string text;
  std::vector<std::string> items;
};

/// The keys of a YAML or JSON file, then `overrides` ("key=value"), which replace earlier ones of the same
/// name. Throws UsageError for a file that cannot be read, bad syntax and a key that the file sets twice.
std::vector<ConfigEntry> read_config_entries(const std::string& path, std::span<const std::string> overrides);

/// The same for an object of dotted keys, which came from `file`.
std::vector<ConfigEntry> config_entries_of(const Json& dotted, const std::string& file,
                                           std::span<const std::string> overrides);

/// A YAML or JSON file of any layout. Plain scalars that spell numbers or truth values become those.
Json read_config_document(const std::string& path);

}  // namespace shardwave
