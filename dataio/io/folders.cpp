#include "shardwave/dataio/io/folders.h"

#include "shardwave/dataio/core/error.h"
#include "shardwave/dataio/io/paths.h"

namespace shardwave {

namespace stdfs = std::filesystem;

std::vector<std::string> names_in(const stdfs::path& folder) {
  std::vector<std::string> names;
  std::error_code code;
  for (stdfs::directory_iterator entry(folder, code); !code && entry != stdfs::directory_iterator();
       entry.increment(code)) {
    names.push_back(entry->path().filename());
  }
  if (code && code != std::errc::no_such_file_or_directory) throw_system_error(folder, "list", code.value());
  return names;
}

void remove_tree(const stdfs::path& path) {
  std::error_code code;
  stdfs::remove_all(path, code);
  if (code) throw_system_error(path, "delete", code.value());
}

bool is_within(const stdfs::path& path, const stdfs::path& folder) {
  if (is_url(path.native()) || is_url(folder.native())) return false;
  std::error_code code;
  const stdfs::path way = stdfs::relative(stdfs::absolute(path), stdfs::absolute(folder), code);
  return !code && !way.empty() && *way.begin() != "..";
}

}  // namespace shardwave
