#include <utility>

#include "shardwave/dataio/arrays/npy.h"
#include "shardwave/dataio/formats/memmap/memmap_column.h"
#include "shardwave/dataio/metas/derived_metas.h"
#include "shardwave/dataio/metas/open_metas.h"
#include "shardwave/dataio/metas/text_column.h"
#include "shardwave/dataio/table/format.h"

namespace shardwave {
namespace {

Table open_npy(const std::string& path, const OpenOptions& options) {
  const CountedColumn array = open_npy_column(path);
  if (array.rows == 0) throw DataError({.file = path}, "holds no rows", "check that it is the right file");
  Table table{
      .format = "npy", .metas = blank_metas(path, array.rows), .columns = {lazily("array", array.column)}};
  table.layout = layout_of_file(path, "array", {{"storage", "npy"}}, options.metas, options);
  if (options.metas.empty()) return table;
  table.metas = open_metas(options.metas, options);
  check_same_rows({path, array.rows}, {options.metas, table.metas->rows()});
  if (std::optional<LazyColumn> text = text_column(table.metas, options.metas, options))
    table.columns.push_back(std::move(*text));
  return table;
}

std::optional<Source> recognise_npy(const Candidate& candidate, const OpenOptions& options) {
  if (!is_npy(candidate.head)) return std::nullopt;
  return Source{.open_split = [path = candidate.path, options] { return open_npy(path, options); }};
}

}  // namespace

/// A .npy file with a row for each clip. Files without a header need a description.
extern Format memmap_format() { return {.name = ".npy", .recognise = recognise_npy, .options = {"metas"}}; }

}  // namespace shardwave
