#include "shardwave/dataio/formats/shard/shard_format.h"

#include "shardwave/dataio/core/json.h"

namespace shardwave {

static_assert(sizeof(ShardEntry) == 40 && sizeof(SampleForm) == 8 && sizeof(ShardFooter) == 32);

void to_json(Json& json, const ShardInfo& info) {
  json = {{"path", info.path}, {"rows", info.rows}, {"bytes", info.bytes}, {"checksum", info.checksum}};
}

void from_json(const Json& json, ShardInfo& info) {
  const auto count = [&](const char* key) { return json.at(key).get_ref<const Json::number_unsigned_t&>(); };
  info = {.path = json.at("path"),
          .rows = count("rows"),
          .bytes = count("bytes"),
          .checksum = json.at("checksum")};
}

}  // namespace shardwave
