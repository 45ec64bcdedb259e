#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

#include "shardwave/dataio/core/array.h"
#include "shardwave/dataio/core/json_fwd.h"

namespace shardwave::columnar {

/// The type of a single value, in either format.
struct Scalar {
  enum class Kind : std::uint8_t {
    kNull,
    kBool,
    kInt,
    kUnsigned,
    kFloat,
    kText,
    kBinary,
    kUuid,
    kDecimal,
    kBigEndianDecimal,
    kDate,
    kTime,
    kTimestamp,
    /// Impala's and Spark's: nanoseconds, and then a Julian day.
    kInt96Timestamp,
  };

  Kind kind = Kind::kBinary;
  /// As it is stored, with one for a bool. 0 if it varies.
  std::uint32_t bytes = 0;
  /// Of an integer that is stored wider than it is. Else 0.
  std::uint32_t narrow_bytes = 0;
  /// The digits after the point, of a decimal or of a time's seconds.
  int scale = 0;
  bool is_utc = false;
};

/// Dates and times become ISO 8601 text, and decimals numbers. Bytes that are not UTF-8 become \xNN.
Json json_of(const Scalar& type, std::string_view stored);

/// Empty for what is no plain number.
std::optional<DType> dtype_for(const Scalar& type);

}  // namespace shardwave::columnar
