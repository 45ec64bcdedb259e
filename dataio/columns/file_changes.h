#pragma once

#include <cstdint>
#include <memory>

#include "shardwave/dataio/columns/file_table.h"
#include "shardwave/dataio/index/index_writer.h"

namespace shardwave {

/// The IndexRequest::is_current of a FileTable. The base of `files` is a real path. By the time that rows are
/// read, `scans` holds the index of FileScans, if there is one.
bool files_are_unchanged(const Index& index, const RowFiles& files, bool recheck,
                         const std::shared_ptr<const IndexPtr>& scans);

/// Of the files in which `scans` has found a fault.
bool damaged_files_are_unchanged(const Index& index, const RowFiles& files, const IndexPtr& scans);

/// For a fault that only the journal of scans has, which files_are_unchanged() does not read.
void note_damaged_file(const Index& index, const RowFiles& files, std::uint64_t number);

/// Takes the files of an outdated index from the current SourceWatch, if there is one.
void stop_watching(const Index& index, const RowFiles& files);

/// For the build of such an index.
void write_voucher(IndexWriter& writer, const RowFiles& files);

}  // namespace shardwave
