#include <cstdint>
#include <string>

#include "shardwave/dataio/core/error.h"
#include "shardwave/dataio/formats/parquet/hub_card.h"
#include "shardwave/dataio/formats/parquet/split_names.h"

/// The input is the front matter of a card, and also the metadata in a file's schema.
// NOLINTNEXTLINE(readability-identifier-naming): libFuzzer's entry point.
extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  using namespace shardwave;
  const std::string text(data, data + size);
  const columnar::HubFeatures features(text);
  try {
    for (const HubConfig& config :
         read_hub_card(std::string("---\n").append(text).append("\n---\n"), "README.md").configs) {
      for (const HubSplit& stated : config.splits) {
        std::size_t files = 0;
        for (const HubSplit& split : splits_by_hub_names(stated.paths, "")) files += split.paths.size();
        if (files != stated.paths.size()) __builtin_trap();
        missing_shards_warning(stated.paths);
      }
    }
  } catch (const DataError&) {
    return 0;
  }
  return 0;
}
