#pragma once

#include <fmt/core.h>

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "shardwave/loaders/rows/sampler.h"

// The members of a saved state. Each throws DataError for one that is missing or out of range.
namespace shardwave::saved_state {

inline constexpr const char* kName = "loader state";

[[noreturn]] inline void throw_damaged(std::string_view key) {
  throw DataError({.file = kName}, fmt::format("'{}' is missing or out of range", key),
                  "pass what state_dict() returned, unchanged");
}

inline const Json& member(const Json& object, const std::string& key) {
  if (!object.contains(key)) throw_damaged(key);
  return object[key];
}

inline const Json& list_in(const Json& object, const char* key, std::optional<std::size_t> size = {}) {
  const Json& list = member(object, key);
  if (!list.is_array() || list.size() != size.value_or(list.size())) throw_damaged(key);
  return list;
}

inline std::int64_t count_of(const Json& value, const char* key, std::int64_t least, std::int64_t most) {
  if (!value.is_number_integer() || value.get<std::int64_t>() < least || value.get<std::int64_t>() > most)
    throw_damaged(key);
  return value;
}

inline std::int64_t count_in(const Json& object, const char* key, std::int64_t least = 0,
                             std::int64_t most = kLastStep) {
  return count_of(member(object, key), key, least, most);
}

inline bool is_of_first_release(const Json& state) { return count_in(state, "version") < 3; }

}  // namespace shardwave::saved_state
