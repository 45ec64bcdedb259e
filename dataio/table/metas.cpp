#include "shardwave/dataio/table/metas.h"

#include "shardwave/dataio/core/json.h"
#include "shardwave/dataio/table/fields.h"

namespace shardwave {

Json Metas::pick(std::uint64_t row, std::span<const std::string> names) const {
  return pick_among(this->row(row), names);
}

Json Metas::pick_from(const Storage& /*storage*/, std::uint64_t row,
                      std::span<const std::string> names) const {
  return pick(row, names);
}

}  // namespace shardwave
