#include "shardwave/dataio/remote/url_store.h"

#include <fmt/core.h>
#include <fnmatch.h>

#include <algorithm>
#include <utility>

#include "shardwave/dataio/core/per_process.h"
#include "shardwave/dataio/core/waiting_work.h"
#include "shardwave/dataio/io/cell_source.h"
#include "shardwave/dataio/io/paths.h"
#include "shardwave/dataio/remote/block_memory.h"

namespace shardwave {
namespace {

class ObjectCell : public CellSource {
 public:
  ObjectCell(Cell opened, std::shared_ptr<const ObjectVersion> version)
      : CellSource(std::move(opened)), version_(std::move(version)) {}

 private:
  void read_within(std::uint64_t offset, std::span<std::byte> out) const override {
    const ObjectVersion& version = *version_;
    const std::uint64_t size = version.stamp.size;
    offset += cell().offset;
    if (offset > size || out.size() > size - offset) throw_object_changed(version.url);
    const auto fetch = [&](std::uint64_t start, std::span<std::byte> into) {
      fetch_range(version, start, into);
    };
    constexpr std::uint64_t kTinyBytes = 1U << 13U;
    if (cell().pattern == ReadPattern::kExact ||
        (cell().pattern == ReadPattern::kScattered && out.size() >= kTinyBytes)) {
      fetch(offset, out);
    } else {
      const std::uint64_t key = checksum(version.url.text(), checksum(record_bytes(version.stamp)));
      of_this_process<BlockMemory>().read({key, size, fetch}, offset, out);
    }
    if (cell().checksum && out.size() == cell().size) verify(cell(), checksum(out));
  }

  std::shared_ptr<const ObjectVersion> version_;
};

std::vector<std::string> matches_in(const FileStore& store, const std::string& folder,
                                    const std::string& part, bool only_folders) {
  std::vector<std::string> matches;
  const std::error_code failure = store.visit(folder, [&](const FolderEntry& entry) {
    if ((!only_folders || entry.kind == EntryKind::kFolder) &&
        ::fnmatch(part.c_str(), entry.name.c_str(), FNM_PERIOD) == 0)
      matches.push_back(fmt::format("{}/{}", folder, entry.name));
    return true;
  });
  // A folder that cannot be listed must not shorten the dataset unseen.
  if (failure && failure != std::errc::no_such_file_or_directory) throw_unlistable(folder);
  return matches;
}

}  // namespace

std::vector<std::string> UrlStore::expand(const std::string& pattern) const {
  const Url url = parse_url(pattern);
  const std::size_t start = url.path.rfind('/', url.path.find_first_of("*?["));
  if (start == std::string::npos) return {url.text()};
  std::vector<std::string> paths{url.origin() + url.path.substr(0, start)};
  for (std::string_view rest = std::string_view(url.path).substr(start); !rest.empty();) {
    const std::string part(rest.substr(1, rest.find('/', 1) - 1));
    rest.remove_prefix(part.size() + 1);
    std::vector<std::vector<std::string>> found(paths.size());
    for_each_waiting(paths.size(),
                     [&](std::uint64_t i) { found[i] = matches_in(*this, paths[i], part, !rest.empty()); });
    paths.clear();
    for (std::vector<std::string>& matches : found) std::ranges::move(matches, std::back_inserter(paths));
  }
  std::ranges::sort(paths);
  return paths;
}

std::string UrlStore::join(const std::string& folder, std::string_view name) const {
  if (name.starts_with('/')) return std::string(name);
  if (is_url(name)) return absolute(name);
  const Url url = parse_url(folder);
  return absolute(url.text() + '/' + (url.is_web() ? percent_encoded(name, "/") : std::string(name)));
}

std::filesystem::path UrlStore::absolute(const std::filesystem::path& url) const {
  return parse_url(url.native()).text();
}

std::string UrlStore::name_of(const std::filesystem::path& url) const {
  return parse_url(url.native()).is_web() ? percent_decoded(url.filename().native())
                                          : url.filename().native();
}

void throw_unlistable(const std::string& folder) {
  throw IoError({.file = folder}, "cannot be listed",
                "check the URL, AWS_ENDPOINT_URL, and that there are credentials which may list the bucket");
}

ByteSourcePtr open_object_cell(Cell cell, std::shared_ptr<const ObjectVersion> version) {
  return std::make_shared<ObjectCell>(std::move(cell), std::move(version));
}

}  // namespace shardwave
