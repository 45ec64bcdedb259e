#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "shardwave/dataio/columns/example_file.h"
#include "shardwave/dataio/table/table.h"

namespace shardwave {

/// The column in which each row is the array `member` of a .npy, .npz or .pt file, or its only array.
std::unique_ptr<ArrayColumn> open_array_files(RowFiles files, std::string member, const OpenOptions& options);

/// The columns of files that are like `example`: `name` for a single array, and "name.member" for each of
/// several. A '*' in `name` stands for the member instead. Throws DataError if `example` is damaged.
ExampleColumns array_columns_like(const ByteSourcePtr& example, const std::string& name,
                                  const RowFiles& files, const OpenOptions& options);

/// The same, with an example that columns_by_example chooses.
std::vector<LazyColumn> array_columns(const std::string& name, const RowFiles& files,
                                      const OpenOptions& options, std::uint64_t first_row = 0);

/// The column in which each row is the bytes of a file, as uint8.
std::unique_ptr<ArrayColumn> open_byte_files(RowFiles files, const OpenOptions& options);

}  // namespace shardwave
