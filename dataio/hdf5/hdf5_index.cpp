#include "shardwave/dataio/hdf5/hdf5_index.h"

#include "shardwave/dataio/core/json.h"
#include "shardwave/dataio/index/index_store.h"
#include "shardwave/dataio/io/stamp_checks.h"

namespace shardwave {

Hdf5Index open_hdf5_index(const std::string& path, const std::string& kind, std::uint64_t inputs,
                          const BuildHdf5Index& build, const OpenOptions& options) {
  const FileStamp stamp = existing_stamp(path);
  const auto build_whole = [&](IndexWriter& writer) {
    Json summary = build(Hdf5File(path), stamp.size, writer);
    check_unchanged_while_indexing(path, stamp);
    return summary;
  };
  const IndexRequest request{.source = path,
                             .kind = "hdf5-2 " + kind,
                             .inputs = checksum(record_bytes(stamp), inputs),
                             .build = build_whole};
  return {.path = path, .stamp = stamp, .index = open_index(request, options)};
}

}  // namespace shardwave
