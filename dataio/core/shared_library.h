#pragma once

#include <filesystem>
#include <string>

namespace shardwave {

// For the libraries that are loaded on first use, and then stay.

/// Tries the path first, since the search path of Python or the trainer may lead to conda's copy, and then
/// the file's name alone. Null if both fail.
void* open_shared_library(const std::filesystem::path& built_with);

/// Null if there is none.
void* find_symbol(void* library, const char* name);

/// Why this thread's latest call to one of these gave null.
std::string loading_fault();

}  // namespace shardwave
