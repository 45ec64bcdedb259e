#include "shardwave/dataio/columnar/columnar_set.h"

#include <algorithm>
#include <utility>

#include "shardwave/dataio/columnar/file_scan.h"
#include "shardwave/dataio/columnar/values/cursor.h"
#include "shardwave/dataio/core/json.h"
#include "shardwave/dataio/stores/stores.h"

namespace shardwave::columnar {

ColumnarSet::ColumnarSet(ColumnarFiles files, const OpenOptions& options)
    : files_(std::move(files)),
      index_(open_set_index(files_, options)),
      records_(index_->records<FileRecord>("files")),
      starts_(index_->records<std::uint64_t>("starts")),
      values_(index_->records<char>("values")),
      plans_(index_->records<char>("plans")),
      identity_(index_->summary().at("identity")),
      layouts_(index_->summary().at("layouts")) {
  files_.base = real_path(files_.base);
  address_ = checksum(files_.base.native(), identity_);
  for (std::uint64_t file = 0; file < files_.names.size(); ++file) paths_.push_back(files_.path_of(file));
  std::size_t number = 0;
  for (const Json& column : index_->summary().at("columns")) {
    const auto slabs = index_->records<SlabRecord>(slab_section(number++));
    if (column.at("is_regular").get<bool>())
      columns_.push_back(
          {ColumnRole::from(column.at("role")), slabs, column.at("bytes"), column.at("can_be_entered")});
  }
}

bool ColumnarSet::is_parquet() const { return index_->summary().at("is_parquet"); }

std::uint64_t ColumnarSet::version() const { return index_->summary().at("version"); }

Cell ColumnarSet::cell(std::uint64_t file) const {
  const FileRecord& record = records_[file];
  return {.file = paths_.at(file),
          .size = record.stamp.size,
          .stamp = record.stamp,
          .address = {address_, file, record.bytes_before}};
}

std::vector<FieldSummary> ColumnarSet::fields() const {
  std::vector<FieldSummary> fields;
  for (const auto& [name, filled] : index_->summary().at("fields").items()) fields.push_back({name, filled});
  return fields;
}

std::uint64_t ColumnarSet::file_of(std::uint64_t row) const {
  const auto all = records_.range(0, records_.size());
  return static_cast<std::uint64_t>(std::ranges::upper_bound(all, row, {}, &FileRecord::first_row) -
                                    all.begin() - 1);
}

template <class Visit>
void ColumnarSet::for_each_field(std::uint64_t row, const Visit& visit) const {
  Cursor in(TextRef{starts_[row], starts_[row + 1] - starts_[row]}.in(values_));
  try {
    for (const std::string& name : layouts_.at(records_[file_of(row)].layout)) visit(name, in.text());
  } catch (const DataError&) {
    throw_damaged_index(files_.source);
  }
}

Json ColumnarSet::row(std::uint64_t row) const {
  Json object = Json::object();
  for_each_field(
      row, [&](const std::string& name, std::string_view stored) { object[name] = field_from(stored); });
  return object;
}

Json ColumnarSet::pick(std::uint64_t row, std::span<const std::string> names) const {
  Json values = Json::array_t(names.size());
  std::size_t found = 0;
  for_each_field(row, [&](const std::string& name, std::string_view stored) {
    for (std::size_t i = 0; i < names.size(); ++i) {
      if (names[i] != name) continue;
      values[i] = field_from(stored);
      ++found;
    }
  });
  // The others may lie within a field.
  return found == names.size() ? values : Metas::pick(row, names);
}

Place ColumnarSet::place(std::uint64_t row) const { return {.file = paths_.at(file_of(row)), .row = row}; }

ColumnarFiles single_file(const std::string& path) {
  const std::filesystem::path file = absolute_path(path);
  return {.source = file, .base = file.parent_path(), .names = {file_name_of(file)}};
}

}  // namespace shardwave::columnar
