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

template <class Record>
Record record_at(std::string_view records, std::uint64_t index) {
  take_hint_bytes(records, index * sizeof(Record));
  return take_hint<Record>(records);
}

/// The index of the last record that starts at or before `frame`.
template <class Record>
std::uint64_t last_not_after(std::string_view records, std::int64_t frame) {
  std::uint64_t low = 0;
  for (std::uint64_t high = records.size() / sizeof(Record); high - low > 1;) {
    const std::uint64_t middle = (low + high) / 2;
    (record_at<Record>(records, middle).frame <= frame ? low : high) = middle;
  }
  return low;
}

}  // namespace shardwave
