#include "shardwave/dataio/hdf5/hdf5_index.h"

#include "shardwave/dataio/core/error.h"
#include "shardwave/dataio/core/json.h"
#include "shardwave/dataio/index/index_store.h"

namespace shardwave {

Hdf5Index open_hdf5_index(const std::string& path, const std::string& kind, std::uint64_t inputs,
                          const BuildHdf5Index& build, const OpenOptions& options) {
  const std::optional<FileStamp> stamp = settled_stamp_of(path);
  if (!stamp) throw IoError({.file = path}, "no such file", "check the path");
  const auto build_whole = [&](IndexWriter& writer) {
    Json summary = build(Hdf5File(path), stamp->size, writer);
    if (stamp_of(path) != stamp) {
      throw IoError({.file = path}, "changed while it was being indexed",
                    "wait until it is written, and start again");
    }
    return summary;
  };
  const IndexRequest request{.source = path,
                             .kind = "hdf5-2 " + kind,
                             .inputs = checksum(record_bytes(*stamp), inputs),
                             .build = build_whole};
  return {.path = path, .stamp = *stamp, .index = open_index(request, options)};
}

}  // namespace shardwave
