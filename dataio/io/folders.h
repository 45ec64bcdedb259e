#pragma once

#include <filesystem>
#include <string>
#include <vector>

// Folder operations that throw IoError.
namespace shardwave {

/// Empty if the folder does not exist.
std::vector<std::string> names_in(const std::filesystem::path& folder);

/// Does nothing if nothing is at `path`.
void remove_tree(const std::filesystem::path& path);

/// Whether `path` is `folder` or lies in it. Neither needs to exist.
bool is_within(const std::filesystem::path& path, const std::filesystem::path& folder);

}  // namespace shardwave
