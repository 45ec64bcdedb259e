#pragma once

#include "shardwave/dataio/columns/file_table.h"
#include "shardwave/dataio/index/index_writer.h"

namespace shardwave {

/// The IndexRequest::is_current of a FileTable. The base of `files` is a real path.
bool files_are_unchanged(const Index& index, const RowFiles& files, bool recheck);

/// For the build of such an index.
void write_voucher(IndexWriter& writer, const RowFiles& files);

}  // namespace shardwave
