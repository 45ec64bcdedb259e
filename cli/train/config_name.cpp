#include <fmt/format.h>

#include <algorithm>
#include <filesystem>
#include <vector>

#include "shardwave/cli/train/commands.h"
#include "shardwave/dataio/core/error.h"
#include "shardwave/dataio/io/folders.h"

namespace shardwave::cli {

std::string config_file_for(const std::string& given) {
  const std::filesystem::path path = given;
  const bool is_bare = !given.empty() && path == path.stem();
  std::error_code ignored;
  // A run folder may well have its recipe's name.
  if (std::filesystem::exists(path, ignored) && !(is_bare && std::filesystem::is_directory(path, ignored)))
    return given;
  const std::filesystem::path folder =
      std::filesystem::read_symlink("/proc/self/exe").parent_path().parent_path() / "share/shardwave/configs";
  std::vector<std::string> names = names_in(folder);
  for (std::string& name : names) name = std::filesystem::path(name).stem();
  std::ranges::sort(names);
  const bool is_known = std::ranges::count(names, path.stem().native()) > 0;
  if (is_bare && is_known) return folder / (given + ".yaml");
  if (is_known) {
    throw IoError({.file = given}, "cannot open: No such file or directory",
                  fmt::format("check the path, or write {} for the config that comes with shardwave",
                              path.stem().native()));
  }
  if (!is_bare || names.empty()) return given;
  throw UsageError(
      {.file = given}, "is no config file, and no config that comes with shardwave",
      fmt::format("name a file, or one of those in {}: {}", folder.native(), fmt::join(names, ", ")));
}

}  // namespace shardwave::cli
