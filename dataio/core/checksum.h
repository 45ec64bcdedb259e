#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <string_view>

struct XXH3_state_s;

namespace shardwave {

using Bytes = std::span<const std::byte>;

inline Bytes bytes_of(std::string_view text) { return std::as_bytes(std::span(text)); }

inline std::string_view text_of(Bytes bytes) {
  return {reinterpret_cast<const char*>(bytes.data()), bytes.size()};
}

/// The memory of a record that has no padding.
template <class Record>
Bytes record_bytes(const Record& record) {
  static_assert(std::has_unique_object_representations_v<Record>);
  return std::as_bytes(std::span(&record, 1));
}

/// XXH3-64.
std::uint64_t checksum(Bytes bytes, std::uint64_t seed = 0);
inline std::uint64_t checksum(std::string_view text, std::uint64_t seed = 0) {
  return checksum(bytes_of(text), seed);
}

/// The checksum of bytes that arrive in pieces.
class RunningChecksum {
 public:
  RunningChecksum();
  void add(Bytes bytes);
  std::uint64_t value() const;

 private:
  struct Free {
    void operator()(XXH3_state_s* state) const noexcept;
  };
  std::unique_ptr<XXH3_state_s, Free> state_;
};

}  // namespace shardwave
