#include "shardwave/dataio/zips/zip_places.h"

#include <filesystem>
#include <mutex>

#include "shardwave/dataio/core/lazy.h"
#include "shardwave/dataio/zips/zip_sets.h"

namespace shardwave {

/// As a web server's URL has it.
constexpr std::string_view kEscapedColon = "%3A";

struct ZipPlaces::Slot {
  /// Held while the directory is read, so that one thread does that.
  PerProcess<std::mutex> mutex;
  std::shared_ptr<const ZipArchive> archive;
};

std::size_t end_of_zip_name(std::string_view path, std::size_t from) {
  for (std::size_t dot = path.find('.', from); dot != std::string_view::npos; dot = path.find('.', dot + 1)) {
    const std::size_t end = dot + 4;
    if (end > path.size()) break;
    const bool ends_part = end == path.size() || path[end] == '/' || path[end] == ':' ||
                           path.substr(end).starts_with(kEscapedColon);
    if (ends_part && (path[dot + 1] == 'z' || path[dot + 1] == 'Z') && has_zip_suffix(path.substr(0, end)))
      return end;
  }
  return std::string_view::npos;
}

std::shared_ptr<ZipPlaces::Slot> ZipPlaces::slot_of(const std::string& zip) const {
  return slots_.get(checksum(store_.absolute(zip).native()), [] { return std::make_shared<Slot>(); });
}

bool ZipPlaces::is_zip_file(const std::string& path, bool trusting) const {
  if (trusting) {
    const std::shared_ptr<Slot> slot = slot_of(path);
    const std::scoped_lock lock(slot->mutex.get());
    if (slot->archive) return true;
  }
  if (!store_.is_remote()) return store_.kind(path) == EntryKind::kFile;
  // A host may have such a name too.
  if (path.find('/', path.find("://") + 3) == std::string::npos) return false;
  return store_.stamp(path) && store_.kind(path) != EntryKind::kFolder;
}

ZipPlace ZipPlaces::below(ZipPlace::Within within, const std::string& outer, const std::string& rest,
                          bool trusting) const {
  std::string inner = std::filesystem::path(rest).relative_path().lexically_normal();
  if (inner == ".." || inner.starts_with("../"))
    return locate(outer.substr(0, outer.rfind('/') + 1) + '.' + inner.substr(2), trusting);
  if (inner == "." || inner.ends_with('/')) inner.pop_back();
  if (within == ZipPlace::Within::kSet && !inner.empty()) {
    ZipPlace real = locate(base_of_zip_set(outer).value_or("") + inner, trusting);
    if (real.within != ZipPlace::Within::kNothing || store_.kind(real.outer) != EntryKind::kFolder)
      return real;
  }
  if (!store_.is_remote() || inner.find('%') == std::string::npos) return {within, outer, inner};
  // A web server's names are escaped.
  std::filesystem::path plain;
  for (const std::filesystem::path& part : std::filesystem::path(inner))
    plain /= store_.name_of(outer / part);
  return {within, outer, plain};
}

ZipPlace ZipPlaces::locate(const std::string& path, bool trusting) const {
  for (std::size_t end = end_of_zip_name(path); end != std::string::npos; end = end_of_zip_name(path, end)) {
    const std::string outer = path.substr(0, end);
    const std::string rest =
        path.substr(std::min(path.size(), end + (path[end] == '%' ? kEscapedColon.size() : 1)));
    const bool has_star = outer.find('*', outer.rfind('/') + 1) != std::string::npos;
    if (!has_star && is_zip_file(outer, trusting))
      return below(ZipPlace::Within::kZip, outer, rest, trusting);
    if (base_of_zip_set(outer) && (has_star || store_.kind(outer) == EntryKind::kMissing))
      return below(ZipPlace::Within::kSet, outer, rest, trusting);
  }
  return {.outer = path};
}

std::shared_ptr<const ZipArchive> ZipPlaces::archive(const std::string& zip, bool trusting) const {
  const std::shared_ptr<Slot> slot = slot_of(zip);
  if (trusting) {
    const std::scoped_lock lock(slot->mutex.get());
    if (slot->archive) return slot->archive;
  }
  const std::optional<FileStamp> stamp = store_.stamp(zip);
  if (!stamp) throw IoError({.file = zip}, "no such file", "check the path");
  const std::scoped_lock lock(slot->mutex.get());
  if (!slot->archive || slot->archive->stamp() != *stamp)
    slot->archive = std::make_shared<const ZipArchive>(store_, store_.absolute(zip), *stamp);
  return slot->archive;
}

}  // namespace shardwave
