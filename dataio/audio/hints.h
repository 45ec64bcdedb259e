#pragma once

#include <cstdint>
#include <stdexcept>
#include <string>
#include <string_view>

#include "shardwave/dataio/core/checksum.h"

// The records in a scan's hints, which lie unaligned in the index.
namespace shardwave {

template <class Record>
void store_hint(std::string& hints, const Record& record) {
  hints += text_of(record_bytes(record));
}

/// Removes the first `size` bytes from `hints`, and returns them.
inline std::string_view take_hint_bytes(std::string_view& hints, std::uint64_t size) {
  if (size > hints.size()) throw std::invalid_argument("the hints of an audio scan end early");
  const std::string_view taken = hints.substr(0, size);
  hints.remove_prefix(size);
  return taken;
}

template <class Record>
Record take_hint(std::string_view& hints) {
  Record record;
  take_hint_bytes(hints, sizeof record).copy(reinterpret_cast<char*>(&record), sizeof record);
  return record;
}

}  // namespace shardwave
