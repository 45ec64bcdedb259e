#include "shardwave/sharder/encode/column_maker.h"

#include <fmt/core.h>

#include <algorithm>

#include "shardwave/dataio/arrays/cast.h"

namespace shardwave {

std::string EncodeContext::phrase_for(Maker maker, std::string_view role) const {
  for (const std::string& made_by : earlier_makers) {
    const std::optional<Maker> earlier = Maker::in(made_by, role);
    if (earlier && earlier->checksum == maker.checksum) maker = *earlier;
  }
  return maker.phrase(role);
}

const Dataset& EncodeContext::training_set() const {
  const auto found = std::ranges::find(splits, "train", &Dataset::split);
  return found == splits.end() ? splits.front() : *found;
}

Array EncodeContext::as_stored(const Array& values, const Dataset& split, std::uint64_t row) const {
  Array stored = cast(values, options.dtype);
  if (all_finite(stored)) return stored;
  throw DataError(
      {.file = split.source(), .row = row},
      fmt::format("its latents or features are not finite in {}", name_of(options.dtype)),
      "check the level of the audio and the model's weights, or pass " + option("dtype", "float32"));
}

}  // namespace shardwave
