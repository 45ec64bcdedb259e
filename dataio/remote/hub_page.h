#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "shardwave/dataio/remote/listing.h"

// What the hub's API answers. These throw IoError, naming `url`, for an answer that is something else.
namespace shardwave {

/// The files on one page of a tree. A path has at most 4,096 bytes, and JSON at most 16 levels.
std::vector<ListedPath> parse_hub_page(std::string_view json, const std::string& url);

/// From the description of a revision.
std::string parse_hub_commit(std::string_view json, const std::string& url);

/// The query string of the next page, from a Link header. Empty if there is none. The rest of the link is not
/// used, since mirrors pass on links that lead away from them.
std::string next_page_query(std::string_view link);

}  // namespace shardwave
