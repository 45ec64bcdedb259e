#pragma once

#include <filesystem>
#include <optional>
#include <set>
#include <string_view>

namespace shardwave {

/// Another process that has one of `names` in `folder` open or mapped, of those that this user may look at.
/// `folder` is canonical.
std::optional<int> process_with_open(const std::filesystem::path& folder,
                                     const std::set<std::string_view>& names);

}  // namespace shardwave
