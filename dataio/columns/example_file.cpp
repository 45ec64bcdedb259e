#include "shardwave/dataio/columns/example_file.h"

#include <algorithm>
#include <optional>

#include "shardwave/dataio/columns/name_on_disk.h"

namespace shardwave {
namespace {

ByteSourcePtr open_example(const RowFiles& files, std::uint64_t row) {
  const FileRef ref = files.file_of(row);
  std::string path = store_of(files.base.native()).join(files.base, ref.path);
  const bool is_name = path.find('\0') == std::string::npos;
  if (is_name && !stamp_of(path)) {
    if (const std::optional<std::string> name = name_on_disk(files.base, ref.path)) path = files.base / *name;
  }
  if (!is_name || !stamp_of(path)) {
    throw DataError({.file = path}, "does not exist",
                    "fix the pattern, or name the folder that it starts in with " + option("root"));
  }
  if (!files.member_of) return open_file(path);
  return part_of(open_file(path), ref.offset, ref.size.value(), path + '#' + files.member_of(row));
}

bool have_same_names(const ExampleColumns& one, const ExampleColumns& other) {
  return std::ranges::equal(one.columns, other.columns, {}, &LazyColumn::name, &LazyColumn::name);
}

}  // namespace

std::vector<LazyColumn> columns_by_example(
    const RowFiles& files, std::uint64_t first_row, const Observer& observer,
    const std::function<ExampleColumns(const ByteSourcePtr&)>& columns_like) {
  constexpr std::uint64_t kTries = 256;
  constexpr std::size_t kMostExamples = 8;
  const std::uint64_t rows = files.metas->rows() - first_row;
  std::optional<DataError> first_fault;
  std::vector<ExampleColumns> examples;
  for (std::uint64_t i = 0; i < std::min(rows, 2 * kTries) && examples.size() < kMostExamples; ++i) {
    const std::uint64_t row =
        first_row + (i < kTries || rows <= 2 * kTries ? i : (i - kTries + 1) * (rows - 1) / kTries);
    try {
      examples.push_back(naming_row(row, [&] { return columns_like(open_example(files, row)); }));
    } catch (const DataError& fault) {
      if (!first_fault) first_fault = fault;
      continue;
    }
    const auto agrees = [&](const ExampleColumns& earlier) {
      return have_same_names(earlier, examples.back());
    };
    if (std::ranges::count_if(examples, agrees) < 2) continue;
    std::swap(examples.front(), examples.back());
    break;
  }
  if (examples.empty() && first_fault) throw DataError(*first_fault);
  if (examples.empty()) return {};
  for (const std::string& warning : examples.front().warnings) observer.warn(warning);
  return std::move(examples.front().columns);
}

}  // namespace shardwave
