#include "shardwave/dataio/columns/name_on_disk.h"

#include <algorithm>
#include <cstdint>
#include <memory>
#include <unordered_map>

#include "shardwave/dataio/core/recent.h"
#include "shardwave/dataio/core/unicode_forms.h"
#include "shardwave/dataio/stores/stores.h"

namespace shardwave {
namespace {

namespace fs = std::filesystem;

bool is_plain_ascii(const std::string& text) {
  return std::ranges::all_of(text, [](unsigned char byte) { return byte < 0x80; });
}

using NamesByComposed = std::unordered_map<std::string, std::string>;

/// Only those that neither normal form finds. It is kept, since many rows may name files that are missing.
std::shared_ptr<const NamesByComposed> partly_composed_names_in(const fs::path& folder) {
  static Recent<const NamesByComposed> listings{64};
  const FileStamp stamp = settled_stamp_of(folder).value_or(FileStamp{});
  return listings.get(checksum(folder.native(), checksum(record_bytes(stamp))), [&] {
    auto names = std::make_shared<NamesByComposed>();
    std::ignore = store_of(folder.native()).visit(folder, [&](const FolderEntry& entry) {
      if (is_plain_ascii(entry.name)) return true;
      const std::string composed = nfc_of(entry.name);
      if (entry.name != composed && entry.name != nfd_of(entry.name)) names->emplace(composed, entry.name);
      return true;
    });
    return names;
  });
}

std::optional<std::string> part_on_disk(const fs::path& folder, const std::string& part) {
  if (is_plain_ascii(part)) return part;
  const std::string composed = nfc_of(part);
  for (const std::string& spelling : {part, composed, nfd_of(part)}) {
    if (stamp_of(folder / spelling)) return spelling;
  }
  const auto others = partly_composed_names_in(folder);
  return others->contains(composed) ? std::optional(others->at(composed)) : std::nullopt;
}

}  // namespace

std::optional<std::string> name_on_disk(const fs::path& base, const std::string& name) {
  if (is_plain_ascii(name)) return std::nullopt;
  if (store_of(base.native()).is_remote() || store_of(name).is_remote()) {
    for (const std::string& spelling : {nfc_of(name), nfd_of(name)}) {
      if (spelling != name && is_offered(path_from(base, spelling))) return spelling;
    }
    return std::nullopt;
  }
  fs::path found;
  for (const fs::path& part : fs::path(name)) {
    const std::optional<std::string> spelling = part_on_disk(base / found, part);
    if (!spelling) return std::nullopt;
    found /= *spelling;
  }
  return stamp_of(base / found) ? std::optional(found.native()) : std::nullopt;
}

}  // namespace shardwave
