#include "shardwave/dataio/columnar/values/faults.h"

#include <fmt/core.h>

#include <algorithm>

#include "shardwave/dataio/core/limits.h"

namespace shardwave::columnar {

void throw_damaged(std::string_view detail) {
  throw DataError({}, fmt::format("is cut short or damaged: {}", detail), "copy or download it again");
}

void throw_unsupported(std::string_view what) {
  throw DataError({}, fmt::format("has {}, which shardwave does not read", what),
                  "write the file again without that, as with pyarrow");
}

Allowance::Allowance(std::uint64_t file_bytes)
    : left_(std::max(std::uint64_t{32} << 20U, file_bytes * kMaxInflation)) {}

void Allowance::spend(std::uint64_t bytes) {
  constexpr std::uint64_t kBytesOfAnyValue = 16;
  if (left_ < kBytesOfAnyValue || bytes > left_ - kBytesOfAnyValue)
    throw_unsupported(fmt::format("fields of over {} times its own size", kMaxInflation));
  left_ -= bytes + kBytesOfAnyValue;
}

}  // namespace shardwave::columnar
