#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "shardwave/dataio/core/error.h"

// The faults and limits of Parquet and Arrow files. docs/parquet.md lists the limits for users.
namespace shardwave::columnar {

/// A footer, a page's header or a message of Arrow.
inline constexpr std::uint64_t kMaxMetadataBytes = std::uint64_t{64} << 20U;
/// A page once it is decompressed, and one value.
inline constexpr std::uint64_t kMaxPageBytes = std::uint64_t{2} << 30U;
inline constexpr std::uint64_t kMaxPageValues = std::uint64_t{1} << 28U;
inline constexpr int kMaxSchemaDepth = 32;
/// Of a list that is read as an array.
inline constexpr int kMaxListAxes = 4;

// These name no file, which in_file() adds.
[[noreturn]] void throw_damaged(std::string_view detail);
/// `what` completes "has ...".
[[noreturn]] void throw_unsupported(std::string_view what);

inline void require(bool holds, const char* detail) {
  if (!holds) throw_damaged(detail);
}

/// Returns `work()`. A DataError without a file is thrown again with `file`.
template <class Work>
auto in_file(const std::string& file, const Work& work) {
  try {
    return work();
  } catch (const DataError& fault) {
    if (!fault.place().file.empty()) throw;
    throw DataError({.file = file}, fault.finding(), fault.remedy());
  }
}

/// Bounds what the fields of a file may grow to, since a few bytes can stand for any number of values.
class Allowance {
 public:
  explicit Allowance(std::uint64_t file_bytes);
  /// For one value of that size. Throws DataError once all is spent.
  void spend(std::uint64_t bytes);

 private:
  std::uint64_t left_;
};

}  // namespace shardwave::columnar
