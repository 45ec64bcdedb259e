#pragma once

#include <filesystem>
#include <string>

#include "shardwave/inspect/explain/explain.h"

namespace shardwave {

/// The job that `train` ran in `folder`. `source` is where its data is now; empty, where the config says.
JobDescription job_of_run(const std::filesystem::path& folder, const std::string& source,
                          const OpenOptions& opening);

/// The loader's state in a JSON file, which may also be a checkpoint's.
Json read_loader_state(const std::filesystem::path& file);

}  // namespace shardwave
