#include "shardwave/sharder/source/source_state.h"

#include <fmt/core.h>

#include <algorithm>
#include <set>

#include "shardwave/dataio/columns/file_table.h"
#include "shardwave/dataio/core/json.h"
#include "shardwave/dataio/io/noting_storage.h"
#include "shardwave/dataio/labels/added_fields.h"
#include "shardwave/dataio/table/description.h"

namespace shardwave {
namespace {

std::set<std::string> named_files(const Dataset& dataset) {
  std::set<std::string> files;
  if (entry_kind(dataset.source()) == EntryKind::kFile) files.insert(dataset.source());
  const FileLayout& layout = dataset.layout();
  if (!layout.description) return files;
  const Json& section = *layout.description;
  if (const Json metas = section.value("metas", Json()); metas.is_string())
    files.insert(path_from(layout.folder, metas.get<std::string>()));
  for (const Json& column : section.value("columns", Json::object())) {
    if (column.contains("path")) files.insert(path_from(layout.folder, column["path"].get<std::string>()));
  }
  return files;
}

}  // namespace

std::vector<Dataset> open_splits(const std::string& source, OpenOptions options) {
  std::vector<Dataset> splits;
  for (const std::string& name : splits_of(source, options)) {
    options.split = name;
    splits.emplace_back(source, options);
  }
  return splits;
}

bool is_listed_folder(const std::filesystem::path& source) {
  std::error_code absent;
  return std::filesystem::is_directory(source, absent) && !stamp_of(source / kDescriptionName);
}

SourceState state_of(const Dataset& dataset, const std::vector<std::string>& columns) {
  return state_of(dataset, columns, dataset.metas());
}

SourceState state_of(const Dataset& dataset, const std::vector<std::string>& columns, const Metas& metas) {
  constexpr std::uint64_t kProbeBytes = 4096;
  const std::uint64_t samples = std::min<std::uint64_t>(dataset.rows(), 64);
  std::uint64_t version = identity_with_added(metas);
  const NotingStorage noting(local_storage());
  for (const std::string& name : columns) {
    const Column& column = dataset.column(name);
    version = checksum(name, version + column.identity());
    if (column.files() != nullptr) version = checksum(record_bytes(column.files()->version()), version);
    for (std::uint64_t i = 0; i < samples; ++i) {
      try {
        column.will_read(i * dataset.rows() / samples, noting);
      } catch (const DataError&) {
        continue;  // Whoever needs the row reports it.
      }
    }
  }
  std::set<std::string> files = named_files(dataset);
  for (const CellRange& range : noting.ranges()) {
    files.insert(range.cell.file);
    if (range.cell.checksum) continue;
    version = checksum(
        local_storage().open(range.cell)->read_text(range.offset + (range.size / 2), kProbeBytes), version);
  }
  // Sorted, since the order of the files depends on the mount point. Jobs often write their configs afresh.
  std::set<std::uint64_t> stamps;
  for (const std::string& file : files) {
    if (!file.ends_with(".json")) stamps.insert(checksum(record_bytes(stamp_of(file).value_or(FileStamp{}))));
  }
  for (const std::uint64_t stamp : stamps) version = checksum(record_bytes(stamp), version);
  return {.files = {files.begin(), files.end()}, .version = version};
}

void for_each_file(const Dataset& dataset,
                   const std::function<void(const std::string&, const FileStamp&)>& take) {
  for (const std::string& file : state_of(dataset, dataset.column_names()).files)
    take(file, stamp_of(file).value_or(FileStamp{}));
  for (const std::string& name : dataset.column_names()) {
    const FileTable* files = dataset.column(name).files();
    for (std::uint64_t row = 0; files != nullptr && row < dataset.rows(); ++row) {
      if (!files->find_scan(row)) continue;
      const Cell cell = files->cell(row);
      take(cell.file, cell.stamp.value_or(FileStamp{}));
    }
  }
}

std::uint64_t with_part(std::uint64_t hash, std::string_view name, std::uint64_t identity) {
  return checksum(fmt::format("{} {}", name, identity), hash);
}

}  // namespace shardwave
