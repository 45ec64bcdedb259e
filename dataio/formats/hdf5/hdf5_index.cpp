#include "shardwave/dataio/formats/hdf5/hdf5_index.h"

#include "shardwave/dataio/core/json.h"
#include "shardwave/dataio/formats/hdf5/linked_files.h"
#include "shardwave/dataio/index/index_store.h"
#include "shardwave/dataio/io/stamp_checks.h"

namespace shardwave {

Hdf5Index open_hdf5_index(const std::string& path, const std::string& kind, std::uint64_t inputs,
                          const BuildHdf5Index& build, const OpenOptions& options) {
  const FileStamp stamp = existing_stamp(path);
  const auto build_whole = [&](IndexWriter& writer) {
    LinkedFiles linked(path);
    Json summary = build(Hdf5File(path), stamp.size, writer);
    linked.write(writer);
    check_unchanged_while_indexing(path, stamp);
    return summary;
  };
  const IndexRequest request{
      .source = path,
      .kind = "hdf5-3 " + kind,
      .inputs = checksum(record_bytes(stamp), inputs),
      .is_current = [&](const Index& index) { return LinkedFiles::are_unchanged(index, path); },
      .build = build_whole};
  return {.path = path, .stamp = stamp, .index = open_index(request, options)};
}

}  // namespace shardwave
