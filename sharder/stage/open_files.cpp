#include "shardwave/sharder/stage/open_files.h"

#include <unistd.h>

#include <algorithm>
#include <fstream>
#include <string>
#include <vector>

#include "shardwave/dataio/core/text.h"

namespace shardwave {
namespace {

/// As many as can be listed, since processes come and go.
std::vector<std::filesystem::path> visible_entries_of(const std::filesystem::path& folder) {
  std::vector<std::filesystem::path> entries;
  std::error_code gone;
  for (std::filesystem::directory_iterator entry(folder, gone), end; !gone && entry != end;
       entry.increment(gone))
    entries.push_back(entry->path());
  return entries;
}

std::vector<std::string> files_held_by(const std::filesystem::path& process) {
  std::vector<std::string> files;
  std::error_code gone;
  for (const std::filesystem::path& descriptor : visible_entries_of(process / "fd"))
    files.push_back(std::filesystem::read_symlink(descriptor, gone));
  std::ifstream maps(process / "maps");
  for (std::string line; std::getline(maps, line);) {
    if (const std::size_t path = line.find('/'); path != std::string::npos)
      files.push_back(line.substr(path));
  }
  return files;
}

}  // namespace

std::optional<int> process_with_open(const std::filesystem::path& folder,
                                     const std::set<std::string_view>& names) {
  if (names.empty()) return std::nullopt;
  const std::string prefix = folder / "";
  const auto is_named = [&](std::string_view file) {
    return file.starts_with(prefix) && names.contains(file.substr(prefix.size()));
  };
  for (const std::filesystem::path& process : visible_entries_of("/proc")) {
    const auto id = static_cast<int>(parse_number(process.filename().native()).value_or(0));
    if (id > 0 && id != ::getpid() && std::ranges::any_of(files_held_by(process), is_named)) return id;
  }
  return std::nullopt;
}

}  // namespace shardwave
