#pragma once

#include <ctime>
#include <string>
#include <vector>

#include "shardwave/dataio/remote/store_settings.h"

namespace shardwave {

/// The headers that sign a GET of `address` for S3, by AWS's Signature Version 4. libcurl's own signing lacks
/// a header that S3 demands in 7.88, and encodes keys differently from one version to the next. `query` is
/// encoded, and in the order of its names.
std::vector<std::string> signing_headers(const Url& address, const AwsCredentials& credentials,
                                         const std::string& region, std::time_t now,
                                         const std::string& query = "");

}  // namespace shardwave
