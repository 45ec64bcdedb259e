#pragma once

#include <cstdint>
#include <string_view>
#include <vector>

#include "shardwave/dataio/columnar/values/cursor.h"

namespace shardwave::columnar {

/// A value in Thrift's compact protocol, in which Parquet writes its footer and its pages' headers.
struct Thrift {
  /// Within its struct.
  int id = 0;
  /// Of an integer or a bool.
  std::int64_t number = 0;
  std::string_view text;
  /// The fields of a struct, or the items of a list.
  std::vector<Thrift> items;

  const Thrift* find(int field) const;
  /// Throws DataError if there is no such field.
  const Thrift& at(int field) const;
  std::int64_t number_or(int field, std::int64_t otherwise) const;
  /// A field that must be there, and not negative.
  std::uint64_t count(int field) const;
};

/// The result has views into the cursor's bytes. Throws DataError.
Thrift take_thrift_struct(Cursor& in);

}  // namespace shardwave::columnar
