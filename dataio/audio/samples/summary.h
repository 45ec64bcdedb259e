#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <string_view>

#include "shardwave/dataio/audio/samples/decoder.h"
#include "shardwave/dataio/core/json_fwd.h"
#include "shardwave/dataio/core/row_tally.h"

namespace shardwave {

/// Totals over an audio column. The index keeps them, so they cost nothing to ask for.
struct AudioSummary {
  double seconds = 0;
  double shortest_s = 0;
  double longest_s = 0;
  /// Rows with each value.
  std::map<int, std::uint64_t> sample_rates_hz;
  std::map<int, std::uint64_t> channels;
  std::map<std::string, std::uint64_t> codecs;

  RowTally unreadable;
  /// Rows whose declared duration runs well past the end of their file. They have their true length.
  RowTally overlong;

  void add(const AudioFormat& format, std::string_view codec);
};

void to_json(Json& json, const AudioSummary& summary);
void from_json(const Json& json, AudioSummary& summary);

}  // namespace shardwave
