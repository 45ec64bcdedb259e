#pragma once

#include <filesystem>
#include <string_view>

// Tells the paths of local files from URLs, which would otherwise pass for relative ones.
namespace shardwave {

/// Whether it starts with a scheme, such as s3://.
bool is_url(std::string_view path);

/// Whether it starts like s3:/bucket, which is what Python's Path makes of a URL.
bool has_lost_a_slash(std::string_view path);

/// Throws UsageError if `path`, which is to be written, is a URL.
void require_writable_place(const std::filesystem::path& path);

}  // namespace shardwave
