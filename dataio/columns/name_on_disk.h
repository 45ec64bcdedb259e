#pragma once

#include <filesystem>
#include <optional>
#include <string>

namespace shardwave {

/// For a `name` in `base` that is not there: the name of the file that differs only in whether its accents,
/// or those of its folders, are composed. macOS and some archivers decompose them. `name` may be absolute,
/// and `base` a URL.
std::optional<std::string> name_on_disk(const std::filesystem::path& base, const std::string& name);

}  // namespace shardwave
