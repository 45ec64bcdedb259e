#pragma once

#include <memory>
#include <string>

#include "shardwave/dataio/columns/file_table.h"
#include "shardwave/dataio/table/column.h"

namespace shardwave {

/// All of a text file as UTF-8, with "\n" between its lines and no blanks at the end. Throws DataError if it
/// is not text in an encoding that TextStream reads.
std::string read_whole_text(const ByteSourcePtr& file);

/// The column in which each row is a text file.
std::unique_ptr<TextColumn> open_text_files(RowFiles files, const OpenOptions& options);

}  // namespace shardwave
