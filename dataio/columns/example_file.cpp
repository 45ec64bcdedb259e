#include "shardwave/dataio/columns/example_file.h"

#include <algorithm>
#include <optional>
#include <string>

namespace shardwave {
namespace {

ByteSourcePtr open_example(const RowFiles& files, std::uint64_t row) {
  const FileRef ref = files.file_of(row);
  const std::string path = files.base / ref.path;
  if (path.find('\0') != std::string::npos || !stamp_of(path)) {
    throw DataError({.file = path}, "does not exist",
                    "fix the pattern, or name the folder that it starts in with --root");
  }
  if (!files.member_of) return open_file(path);
  return part_of(open_file(path), ref.offset, ref.size.value(), path + '#' + files.member_of(row));
}

}  // namespace

std::vector<LazyColumn> columns_by_example(
    const RowFiles& files, std::uint64_t first_row,
    const std::function<std::vector<LazyColumn>(const ByteSourcePtr&)>& columns_like) {
  constexpr std::uint64_t kTries = 256;
  const std::uint64_t rows = files.metas->rows() - first_row;
  std::optional<DataError> first_fault;
  for (std::uint64_t i = 0; i < std::min(rows, 2 * kTries); ++i) {
    const std::uint64_t row =
        first_row + (i < kTries || rows <= 2 * kTries ? i : (i - kTries + 1) * (rows - 1) / kTries);
    try {
      return naming_row(row, [&] { return columns_like(open_example(files, row)); });
    } catch (const DataError& fault) {
      if (!first_fault) first_fault = fault;
    }
  }
  if (first_fault) throw DataError(*first_fault);
  return {};
}

}  // namespace shardwave
