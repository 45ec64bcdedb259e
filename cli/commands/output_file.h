#pragma once

#include <filesystem>
#include <string_view>

#include "shardwave/cli/terminal/common_arguments.h"

namespace shardwave::cli {

/// Throws UsageError unless the folder of `file` exists, and OutputGuard lets a command on `source` write it.
void check_output_file(const std::filesystem::path& file, const SourceArguments& source, bool force,
                       std::string_view signature = {});

}  // namespace shardwave::cli
