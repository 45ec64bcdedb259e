#pragma once

#include <cstdint>
#include <functional>

#include "shardwave/dataio/columnar/arrow/flat_table.h"
#include "shardwave/dataio/columnar/values/blocks.h"

namespace shardwave::columnar {

struct ArrowMessage {
  /// With the numbers of Arrow's Message.fbs.
  enum class Type : std::uint8_t { kSchema = 1, kDictionary, kBatch };

  Type type = Type::kSchema;
  /// It lies in `metadata`.
  FlatTable header;
  Block metadata;
  Range body;
};

/// Gives the schema, and then the other messages in the order in which they count. Throws DataError.
void for_each_message(const ByteSource& file, const std::function<void(const ArrowMessage&)>& take);

}  // namespace shardwave::columnar
