#include <map>

#include "shardwave/sharder/prepare/steps.h"

namespace shardwave {

Json recipe_of(PrepareOptions options) {
  // The format has its own names for some, and this order.
  const std::map<std::string, std::string> ids{{"drop_silence", "silence_db"},
                                               {"peak", "peak_db"},
                                               {"loudness", "loudness_lufs"},
                                               {"shuffle", "shuffle_seed"}};
  PrepareOptions defaults;
  const Json given = to_json(changed_options(options_of(options), to_json(options_of(defaults))));
  Json recipe{{"encoding", given.value("encoding", "auto")}};
  for (const char* key : {"sample_rate", "channels", "resampler", "where", "min_seconds", "max_seconds",
                          "dedupe", "segment_seconds", "keep_tail", "drop_silence", "peak", "loudness",
                          "shuffle", "val_fraction", "group_field", "shard_bytes"}) {
    const std::string id = ids.contains(key) ? ids.at(key) : key;
    if (given.contains(id)) recipe[key] = given[id];
  }
  return recipe;
}

}  // namespace shardwave
