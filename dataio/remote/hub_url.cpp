#include "shardwave/dataio/remote/hub_url.h"

#include <fmt/core.h>

#include <algorithm>

#include "shardwave/dataio/core/error.h"

namespace shardwave {
namespace {

/// Where the slash after the part that begins at `slash` is, or else the end.
std::size_t end_of_part(std::string_view path, std::size_t slash) {
  if (slash >= path.size()) return path.size();
  return static_cast<std::size_t>(std::ranges::find(path.substr(slash + 1), '/') - path.begin());
}

}  // namespace

HubUrl::HubUrl(const Url& url) {
  const std::size_t owner_end = end_of_part(url.path, 0);
  if (owner_end == url.path.size()) return;
  const std::size_t end = end_of_part(url.path, owner_end);
  const std::size_t at = std::min(url.path.find('@', owner_end), end);
  repository = url.path.substr(1, at - 1);
  if (at < end) revision = percent_decoded(url.path.substr(at + 1, end - at - 1));
  path = url.path.substr(end);
}

Url HubUrl::at(const std::string& other) const {
  return {"hf", "datasets", fmt::format("/{}@{}{}", repository, percent_encoded(other, ""), path)};
}

bool is_commit(std::string_view revision) {
  return revision.size() == 40 && revision.find_first_not_of("0123456789abcdef") == std::string_view::npos;
}

std::string normal_hub_path(std::string path) {
  const std::size_t end = end_of_part(path, end_of_part(path, 0));
  const std::size_t at = std::min(path.find('@'), end);
  const std::string repository = path.substr(0, at);
  if (percent_encoded(repository, "/") != repository || repository.find("//") != std::string::npos ||
      (at < end && (at + 1 == end || std::ranges::count(repository, '/') != 2))) {
    throw UsageError({}, "the URL names no valid dataset",
                     "write it like hf://datasets/OWNER/NAME, or hf://datasets/OWNER/NAME@REVISION/PATH");
  }
  for (const std::string_view special : {"@refs/convert/", "@refs/pr/"}) {
    if (std::string_view(path).substr(at).starts_with(special))
      return path.replace(at, special.size(), percent_encoded(special, "@"));
  }
  return path;
}

}  // namespace shardwave
