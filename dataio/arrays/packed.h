#pragma once

#include <array>
#include <bit>
#include <cstdint>
#include <string>
#include <string_view>
#include <utility>

#include "shardwave/dataio/core/checksum.h"
#include "shardwave/dataio/core/error.h"

namespace shardwave {

/// Takes little-endian fields from the front of some bytes, which outlive it.
class Unpacker {
 public:
  /// `what` names the bytes in the DataError for running past their end: "its pickle".
  Unpacker(std::string_view bytes, std::string file, const char* what)
      : bytes_(bytes), file_(std::move(file)), what_(what) {}

  std::string_view rest() const { return bytes_; }

  std::string_view take(std::uint64_t size) {
    if (size > bytes_.size()) {
      throw DataError({.file = file_}, std::string(what_) + " ends too soon",
                      "it is cut short or damaged, so copy it again");
    }
    return std::exchange(bytes_, bytes_.substr(size)).substr(0, size);
  }

  template <class Record>
  Record take() {
    std::array<char, sizeof(Record)> bytes{};
    take(bytes.size()).copy(bytes.data(), bytes.size());
    return std::bit_cast<Record>(bytes);
  }

  /// Text that follows its size.
  template <class Size = std::uint32_t>
  std::string_view take_text() {
    return take(take<Size>());
  }

 private:
  std::string_view bytes_;
  std::string file_;
  const char* what_;
};

template <class Record>
void pack(std::string& out, const Record& record) {
  out += text_of(record_bytes(record));
}

inline void pack_text(std::string& out, std::string_view text) {
  pack(out, static_cast<std::uint32_t>(text.size()));
  out += text;
}

}  // namespace shardwave
