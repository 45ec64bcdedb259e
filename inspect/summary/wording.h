#pragma once

#include <string>
#include <vector>

#include "shardwave/dataio/core/json_fwd.h"

// The parts of summarise()'s result in words, which the terminal and the report share.
namespace shardwave {

struct Fact {
  std::string label;
  std::string text;
};

/// "float16 (3000, 128) at 100 Hz, 2.5 h, 1.2 GB".
std::string headline_of_column(const Json& column);
/// All else that is known of it, with its statistics.
std::vector<Fact> facts_of_column(const Json& column);

/// "12 rows, 2.5 h, 1.2 GB".
std::string headline_of_split(const Json& split);

/// For each field whose values repeat: "3 values: dog 70%, cat 20%, owl 10%".
std::vector<Fact> facts_of_values(const Json& split);

/// "12.5%". Only none and all are 0% and 100%.
std::string human_share(double share);

}  // namespace shardwave
