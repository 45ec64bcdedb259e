#pragma once

#include <filesystem>
#include <string>
#include <string_view>

// What std::filesystem does with paths, for those that may also be URLs.
namespace shardwave {

/// Whether it starts with a scheme, such as s3://.
bool is_url(std::string_view path);

/// A URL comes back without . and .. in it. Throws UsageError for one that parse_url refuses.
std::filesystem::path absolute_path(const std::filesystem::path& path);

/// The same, with links followed.
std::filesystem::path real_path(const std::filesystem::path& path);

/// What `name`, which may be absolute or a URL, means in `folder`.
std::filesystem::path path_from(const std::filesystem::path& folder, const std::string& name);

/// The last part, as it would be called in a folder.
std::string file_name_of(const std::filesystem::path& path);

/// Like stamp_of, for a file that need not exist. A store that may not be listed denies access to what it
/// lacks, which counts as no here.
bool is_offered(const std::string& path);

/// Throws UsageError if `path`, which is to be written, is a URL.
void require_writable_place(const std::filesystem::path& path);

}  // namespace shardwave
