#pragma once

#include <filesystem>
#include <optional>

namespace shardwave {

/// The CPU time that this process's control groups allow, in CPUs and rounded up. `root` holds proc and sys.
std::optional<int> cpu_quota(const std::filesystem::path& root = "/");

}  // namespace shardwave
