#pragma once

#include <filesystem>
#include <span>
#include <string>

#include "shardwave/inspect/explain/explain.h"

namespace shardwave {

/// The job that `train` ran in `folder`. `moved` says where each of its sources is now, unless it is empty.
JobDescription job_of_run(const std::filesystem::path& folder, std::span<const std::string> moved,
                          const OpenOptions& opening);

/// The loader's state in a JSON file, which may also be a checkpoint's.
Json read_loader_state(const std::filesystem::path& file);

}  // namespace shardwave
