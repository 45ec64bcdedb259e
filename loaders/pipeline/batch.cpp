#include "shardwave/loaders/pipeline/batch.h"

#include <fmt/core.h>

#include <vector>

#include "shardwave/dataio/core/error.h"
#include "shardwave/dataio/core/text.h"

namespace shardwave {

const Array& Batch::operator[](std::string_view name) const {
  if (const auto found = arrays.find(name); found != arrays.end()) return found->second;
  std::vector<std::string> known;
  known.reserve(arrays.size());
  for (const auto& named : arrays) known.push_back(named.first);
  throw UsageError({}, fmt::format("the batch has no array '{}'", name), suggest(name, known));
}

}  // namespace shardwave
