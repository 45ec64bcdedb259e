#include "shardwave/dataio/io/paths.h"

#include "shardwave/dataio/io/file.h"
#include "shardwave/dataio/remote/requests.h"
#include "shardwave/dataio/remote/url.h"

namespace shardwave {

namespace fs = std::filesystem;

bool is_url(std::string_view path) {
  const std::size_t end = path.find_first_of(":/");
  return end != std::string_view::npos && end > 0 && path.substr(end).starts_with("://") &&
         path.find_first_not_of("abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789+-") == end;
}

fs::path absolute_path(const fs::path& path) {
  return is_url(path.native()) ? fs::path(parse_url(path.native()).text()) : fs::absolute(path);
}

fs::path real_path(const fs::path& path) {
  return is_url(path.native()) ? absolute_path(path) : fs::weakly_canonical(fs::absolute(path));
}

fs::path path_from(const fs::path& folder, const std::string& name) {
  if (is_url(name)) return absolute_path(name);
  if (!is_url(folder.native()) || name.starts_with('/')) return folder / name;
  const Url url = parse_url(folder.native());
  return absolute_path(url.text() + '/' + (url.is_s3() ? name : percent_encoded(name, "/")));
}

std::string file_name_of(const fs::path& path) {
  const bool is_encoded = is_url(path.native()) && !parse_url(path.native()).is_s3();
  return is_encoded ? percent_decoded(path.filename().native()) : path.filename().native();
}

bool is_offered(const std::string& path) {
  try {
    return stamp_of(path).has_value();
  } catch (const AccessDenied&) {
    return false;
  }
}

void require_writable_place(const fs::path& path) {
  if (!is_url(path.native()) && !has_lost_a_slash(path.native())) return;
  throw UsageError({.file = path}, "is a URL, and object stores are only read",
                   "name a place on a mounted disk, and upload the result with the store's own tool");
}

}  // namespace shardwave
