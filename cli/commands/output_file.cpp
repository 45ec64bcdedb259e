#include "shardwave/cli/commands/output_file.h"

#include "shardwave/dataio/core/error.h"
#include "shardwave/dataio/io/byte_source.h"
#include "shardwave/dataio/io/file.h"
#include "shardwave/dataio/io/paths.h"

namespace shardwave::cli {

void check_output_file(const std::filesystem::path& file, std::string_view signature) {
  namespace fs = std::filesystem;
  require_writable_place(file);
  if (file.has_parent_path() && !fs::is_directory(file.parent_path()))
    throw UsageError({.file = file}, "its folder does not exist", "create it, or name another file");
  if (!stamp_of(file)) return;
  if (fs::is_regular_file(file)) {
    const std::string head = open_file(file)->read_text(0, 512);
    if (head.empty() || head.find(signature) != std::string::npos) return;
  }
  throw UsageError({.file = file}, "exists, and is no earlier result of this command",
                   "name another file, or remove that one");
}

}  // namespace shardwave::cli
