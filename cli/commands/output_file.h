#pragma once

#include <filesystem>
#include <string_view>

namespace shardwave::cli {

/// Throws UsageError unless `file` can be written without loss: its folder exists, and the file is new,
/// empty, or has `signature` near its start, as an earlier result of the same kind does.
void check_output_file(const std::filesystem::path& file, std::string_view signature);

}  // namespace shardwave::cli
