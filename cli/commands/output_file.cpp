#include "shardwave/cli/commands/output_file.h"

#include "shardwave/dataio/core/error.h"
#include "shardwave/dataio/io/paths.h"
#include "shardwave/sharder/output_guard.h"

namespace shardwave::cli {

void check_output_file(const std::filesystem::path& file, const SourceArguments& source, bool force,
                       std::string_view signature) {
  require_writable_place(file);
  if (file.has_parent_path() && !std::filesystem::is_directory(file.parent_path()))
    throw UsageError({.file = file}, "its folder does not exist", "create it, or name another file");
  OutputGuard guard(force);
  source.protect_in(guard);
  guard.check(file, signature);
}

}  // namespace shardwave::cli
