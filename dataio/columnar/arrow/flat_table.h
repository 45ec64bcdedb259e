#pragma once

#include <cstdint>
#include <optional>
#include <string_view>
#include <vector>

namespace shardwave::columnar {

/// A table of FlatBuffers, in which Arrow writes its metadata. Each access checks its bounds, and throws
/// DataError. Fields go by their positions in the table's definition.
class FlatTable {
 public:
  /// `buffer` outlives all its tables.
  static FlatTable root_of(std::string_view buffer);

  /// A signed field of so many bytes.
  std::int64_t number(int field, std::uint64_t bytes, std::int64_t otherwise = 0) const;
  /// The bytes of a string, or of a vector of structs. Empty if it is left out.
  std::string_view items(int field, std::uint64_t item_bytes = 1) const;
  std::optional<FlatTable> find_table(int field) const;
  FlatTable table(int field) const;
  std::vector<FlatTable> tables(int field) const;

 private:
  FlatTable(std::string_view buffer, std::uint64_t position);

  /// 0 if it is left out.
  std::uint64_t position_of(int field) const;
  std::uint64_t follow(std::uint64_t position) const;

  std::string_view buffer_;
  std::uint64_t position_;
  /// Two bytes for each field.
  std::string_view offsets_;
};

}  // namespace shardwave::columnar
