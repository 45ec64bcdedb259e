#include "shardwave/loaders/batching/batch.h"

#include <fmt/core.h>

#include <ranges>

#include "shardwave/dataio/core/text.h"

namespace shardwave {

const Array& Batch::operator[](std::string_view name) const {
  if (const auto found = arrays.find(name); found != arrays.end()) return found->second;
  const auto known = std::views::keys(arrays);
  throw UsageError({}, fmt::format("the batch has no array '{}'", name),
                   suggest(name, std::vector(known.begin(), known.end())));
}

}  // namespace shardwave
