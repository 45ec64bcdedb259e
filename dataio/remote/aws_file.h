#pragma once

#include <map>
#include <string>

namespace shardwave {

/// Values by their keys in lower case. One that is indented below `s3 =` has a key like "s3.endpoint_url".
using AwsSection = std::map<std::string, std::string>;

/// The sections of AWS's credentials or config file, by names like "default" and "profile work". A missing
/// file has none. Errors name a line, and never quote it.
std::map<std::string, AwsSection> read_aws_file(const std::string& path);

}  // namespace shardwave
