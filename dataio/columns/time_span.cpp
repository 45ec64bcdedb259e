#include "shardwave/dataio/columns/time_span.h"

#include <algorithm>

namespace shardwave {

std::vector<std::uint64_t> rows_to_judge_by(std::uint64_t rows) {
  constexpr std::uint64_t kPairs = 256;
  std::vector<std::uint64_t> chosen;
  for (std::uint64_t i = 0; i < std::min(rows, 2 * kPairs); ++i)
    chosen.push_back(rows <= 2 * kPairs ? i : ((i / 2) * rows / kPairs) + (i % 2));
  return chosen;
}

}  // namespace shardwave
