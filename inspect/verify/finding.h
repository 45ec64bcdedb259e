#pragma once

#include <array>
#include <cstdint>
#include <string>
#include <string_view>

#include "shardwave/dataio/core/error.h"
#include "shardwave/dataio/core/json_fwd.h"

namespace shardwave {

/// kReadFailed and kBlemish are no faults of the data: no row is listed for them.
enum class FaultKind : std::uint8_t {
  kUnreadable,
  kReadFailed,
  kChecksum,
  kMisaligned,
  kNonFinite,
  kTokenRange,
  kAllZero,
  kDuration,
  kDuplicate,
  kLeak,
  kBlemish,
};

/// In the same order. docs/inspecting.md explains each.
inline constexpr auto kFaultKindNames =
    std::to_array<std::string_view>({"unreadable", "read-failed", "checksum", "misaligned", "non-finite",
                                     "token-range", "all-zero", "duration", "duplicate", "leak", "blemish"});

inline std::string_view name_of(FaultKind kind) { return kFaultKindNames.at(static_cast<std::size_t>(kind)); }
/// Throws UsageError for an unknown name.
FaultKind parse_fault_kind(std::string_view name);

struct Finding {
  FaultKind kind = FaultKind::kUnreadable;
  std::string split;
  /// Empty for a fault of the row as a whole.
  std::string column;
  /// Without a row for a fault that keeps a whole column or split from opening.
  Place place;
  std::string finding;
  std::string remedy;
};

void to_json(Json& json, const Finding& finding);

}  // namespace shardwave
