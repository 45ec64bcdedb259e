#include "shardwave/dataio/io/paths.h"

#include "shardwave/dataio/core/error.h"

namespace shardwave {

bool is_url(std::string_view path) {
  const std::size_t end = path.find_first_of(":/");
  return end != std::string_view::npos && end > 0 && path.substr(end).starts_with("://") &&
         path.find_first_not_of("abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789+-") == end;
}

bool has_lost_a_slash(std::string_view path) {
  const std::size_t mark = path.find(":/");
  const std::string_view scheme = path.substr(0, mark);
  return mark != std::string_view::npos && !path.substr(mark).starts_with("://") &&
         (scheme == "s3" || scheme == "hf" || scheme == "http" || scheme == "https");
}

void require_writable_place(const std::filesystem::path& path) {
  if (!is_url(path.native()) && !has_lost_a_slash(path.native())) return;
  throw UsageError({.file = path}, "is a URL, and object stores are only read",
                   "name a place on a mounted disk, and upload the result with the store's own tool");
}

}  // namespace shardwave
