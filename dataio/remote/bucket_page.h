#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "shardwave/dataio/remote/listing.h"

namespace shardwave {

/// One answer to S3's ListObjectsV2.
struct BucketPage {
  /// Keys, and common prefixes with their last slash, both without the prefix that was asked for.
  std::vector<ListedPath> paths;
  /// Asks for the next page. Empty on the last.
  std::string cursor;
};

/// Empty if `xml` is no listing at all. Throws IoError, naming `url`, for one that is damaged, has a key
/// outside `prefix`, or has one of more than 4,096 bytes.
std::optional<BucketPage> parse_bucket_page(std::string_view xml, std::string_view prefix,
                                            const std::string& url);

}  // namespace shardwave
