#include "shardwave/dataio/columns/pattern_columns.h"

namespace shardwave {

std::vector<LazyColumn> pattern_columns(const FilePattern& files, const OpenOptions& /*options*/) {
  throw UsageError({.file = files.pattern}, "columns of files are not supported", "leave out --files");
}

}  // namespace shardwave
