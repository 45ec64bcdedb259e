#pragma once

#include <optional>
#include <string_view>

#include "shardwave/dataio/table/column.h"

// Both give nothing for what is not a rate from 1e-6 Hz to kMaxSampleRateHz.
namespace shardwave {

/// The simplest fraction that equals `hz` to twelve digits.
std::optional<Rate> rate_from_hz(double hz);

/// "25", "21.5" or "44100/2048".
std::optional<Rate> parse_rate(std::string_view text);

}  // namespace shardwave
