#pragma once

#include <memory>
#include <string>
#include <vector>

#include "shardwave/dataio/arrays/array_entry.h"
#include "shardwave/dataio/columns/file_table.h"
#include "shardwave/dataio/table.h"

namespace shardwave {

/// The column in which each row is the array `member` of a .npy, .npz or .pt file, or its only array.
std::unique_ptr<ArrayColumn> open_array_files(RowFiles files, std::string member, const OpenOptions& options);

/// The columns of files that are like the one which holds `example`: `name` for a single array, and
/// "name.member" for each of several. A '*' in `name` stands for the member instead.
std::vector<LazyColumn> array_columns(const std::string& name, const RowFiles& files,
                                      const std::vector<ArrayEntry>& example, const OpenOptions& options);

/// The column in which each row is the bytes of a file, as uint8.
std::unique_ptr<ArrayColumn> open_byte_files(RowFiles files, const OpenOptions& options);

}  // namespace shardwave
