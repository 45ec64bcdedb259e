#include "shardwave/dataio/metas/metas.h"

#include "shardwave/dataio/core/json.h"

namespace shardwave {

Json Metas::pick(std::uint64_t row, std::span<const std::string> names) const {
  const Json whole = this->row(row);
  Json values = Json::array();
  for (const std::string& name : names) values.push_back(whole.contains(name) ? whole[name] : Json());
  return values;
}

Json Metas::pick_from(const Storage& /*storage*/, std::uint64_t row,
                      std::span<const std::string> names) const {
  return pick(row, names);
}

}  // namespace shardwave
