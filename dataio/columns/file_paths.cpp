#include "shardwave/dataio/columns/file_paths.h"

#include <map>
#include <vector>

#include "shardwave/dataio/io/paths.h"
#include "shardwave/dataio/stores/stores.h"

namespace shardwave {

std::string FilePaths::of(std::string_view name) const {
  if (is_url(name)) return store_of(name).absolute(name);
  const FileStore& store = store_of(base_);
  // Where nothing can be listed, an archive's name was cut from its URL, and is encoded already.
  if (names_archives_ && !store.can_list()) return store.absolute(local_store().join(base_, name));
  return store.join(base_, name);
}

void FilePaths::will_stamp(std::uint64_t count,
                           const std::function<std::string_view(std::uint64_t)>& name_of) const {
  const bool is_remote = is_url(base_);
  std::map<const FileStore*, std::vector<std::string>> paths;
  for (std::uint64_t i = 0; i < count; ++i) {
    const std::string_view name = name_of(i);
    if ((!is_remote && !is_url(name)) || name.find('\0') != std::string_view::npos) continue;
    const std::string path = of(name);
    std::vector<std::string>& same_store = paths[&store_of(path)];
    if (same_store.empty() || same_store.back() != path) same_store.push_back(path);
  }
  for (const auto& [store, own] : paths) store->will_stamp(own);
}

}  // namespace shardwave
