#pragma once

#include <filesystem>
#include <memory>
#include <string>
#include <vector>

#include "shardwave/dataio/options/open_options.h"
#include "shardwave/dataio/table/metas.h"

namespace shardwave {

/// What open_metas() gives for each path. A source may have a manifest for each of thousands of tars, so for
/// a loader one index of `source` stands in for them, and each is opened when one of its rows is first read.
std::vector<std::shared_ptr<const Metas>> open_manifests(const std::vector<std::string>& paths,
                                                         const std::filesystem::path& source,
                                                         const OpenOptions& options);

}  // namespace shardwave
