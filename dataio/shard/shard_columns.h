#pragma once

#include <filesystem>
#include <memory>
#include <string>
#include <vector>

#include "shardwave/dataio/audio/pcm.h"
#include "shardwave/dataio/column.h"
#include "shardwave/dataio/metas/metas.h"
#include "shardwave/dataio/open_options.h"
#include "shardwave/dataio/shard/shard_format.h"

// The paths of the shards start at `folder`.
namespace shardwave {

std::unique_ptr<AudioColumn> open_shard_audio(const std::filesystem::path& folder,
                                              std::vector<ShardInfo> shards, PcmEncoding encoding,
                                              const OpenOptions& options);

std::shared_ptr<const Metas> open_shard_metas(const std::filesystem::path& folder,
                                              std::vector<ShardInfo> shards, std::vector<FieldSummary> fields,
                                              const OpenOptions& options);

}  // namespace shardwave
