#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "shardwave/dataio/io/storage.h"

// A pattern of zips, such as data/*.zip, is a folder that holds its matches and nothing else. So
// data/*.zip/a.zip/x.wav is the file data/a.zip/x.wav.
namespace shardwave {

/// As the last part of a pattern: the zips at any depth, and the tables and texts that may label them.
inline constexpr std::string_view kAllZipsBelow = "**.zip";

bool has_zip_suffix(std::string_view name);

/// The folder in which the pattern's matches start, with its closing slash. Nothing if it is no pattern.
std::optional<std::string> base_of_zip_set(const std::string& pattern);

/// The matches, relative to that folder, in byte order.
std::vector<std::string> zips_in_set(const FileStore& store, const std::string& pattern);

}  // namespace shardwave
