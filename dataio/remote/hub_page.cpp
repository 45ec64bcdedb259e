#include "shardwave/dataio/remote/hub_page.h"

#include <algorithm>

#include "shardwave/dataio/core/error.h"
#include "shardwave/dataio/core/json.h"
#include "shardwave/dataio/core/text.h"
#include "shardwave/dataio/remote/hub_url.h"

namespace shardwave {
namespace {

[[noreturn]] void throw_no_hub(const std::string& url) {
  throw IoError({.file = url}, "its server does not answer as the Hugging Face hub does",
                "check HF_ENDPOINT and any proxy");
}

/// A discarded value if it is no JSON.
Json shallow_json(std::string_view text, const std::string& url) {
  constexpr int kMostLevels = 16;
  const auto check_depth = [&](int depth, Json::parse_event_t /*event*/, const Json& /*value*/) {
    if (depth > kMostLevels) throw_no_hub(url);
    return true;
  };
  return Json::parse(text, check_depth, /*allow_exceptions=*/false);
}

std::string text_member(const Json& object, const char* name, const std::string& url) {
  const auto found = object.find(name);
  if (found == object.end() || !found->is_string()) throw_no_hub(url);
  return *found;
}

}  // namespace

std::vector<ListedPath> parse_hub_page(std::string_view json, const std::string& url) {
  constexpr std::size_t kLongestPath = 4096;
  const Json page = shallow_json(json, url);
  if (!page.is_array()) throw_no_hub(url);
  std::vector<ListedPath> files;
  for (const Json& item : page) {
    if (text_member(item, "type", url) != "file") continue;
    const std::string path = text_member(item, "path", url);
    const Json size = item.value("size", Json());
    if (!size.is_number_unsigned() || path.empty() || path.size() > kLongestPath ||
        path.find('\0') != std::string::npos || path.starts_with('/') || path.find("//") != std::string::npos)
      throw_no_hub(url);
    // Git's hash is that of a large file's pointer, which holds the hash of its content.
    files.push_back({path, {.size = size, .tag = text_member(item, "oid", url)}});
  }
  return files;
}

std::string parse_hub_commit(std::string_view json, const std::string& url) {
  std::string commit = text_member(shallow_json(json, url), "sha", url);
  if (!is_commit(commit)) throw_no_hub(url);
  return commit;
}

std::string next_page_query(std::string_view link) {
  for (std::size_t open = link.find('<'); open != std::string_view::npos; open = link.find('<')) {
    link.remove_prefix(open + 1);
    const std::string_view target = link.substr(0, link.find('>'));
    link.remove_prefix(target.size());
    const std::string parameters = lower_case(link.substr(0, link.find('<')));
    const bool is_next = parameters.find("rel=\"next\"") != std::string::npos ||
                         parameters.find("rel=next") != std::string::npos;
    if (is_next) return std::string(target.substr(std::min(target.find('?'), target.size() - 1) + 1));
  }
  return "";
}

}  // namespace shardwave
