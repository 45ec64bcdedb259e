#pragma once

#include <filesystem>
#include <string>
#include <vector>

// What shardwave wrote below a folder is no part of that folder's data.
namespace shardwave {

/// Whether `prepare` wrote the folder, or is writing it. It takes only empty ones.
bool is_prepared_folder(const std::filesystem::path& folder);

/// The relative paths of what `stage` wrote or will write in the folder, which may hold other files too.
std::vector<std::string> staged_names(const std::filesystem::path& folder);

}  // namespace shardwave
