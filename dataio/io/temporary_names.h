#pragma once

#include <filesystem>
#include <string_view>

// The names under which an AtomicFile is built. Each process has its own, because locks may not keep the
// processes of several nodes apart.
namespace shardwave {

/// A hidden name beside `path`.
std::filesystem::path temporary_path(const std::filesystem::path& path);

bool is_temporary_name(std::string_view name);

/// Removes what killed processes of this node left in `folder`, and what those of other nodes have not
/// touched for a day. A process lists each folder only once.
void remove_abandoned_temporaries(const std::filesystem::path& folder);

}  // namespace shardwave
