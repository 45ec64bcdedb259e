#include "shardwave/dataio/formats/dataset_json/split_builder.h"

#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "shardwave/dataio/metas/derived_metas.h"
#include "shardwave/dataio/metas/text_column.h"

namespace shardwave {

void SplitBuilder::count(const FileRows& rows) {
  if (!rows_) rows_ = rows;
  check_same_rows(rows, *rows_);
}

void SplitBuilder::set_metas(std::shared_ptr<const Metas> metas, const std::string& file) {
  count({file, metas->rows()});
  table_.metas = std::move(metas);
}

std::shared_ptr<const Metas> SplitBuilder::metas() const {
  if (table_.metas) return table_.metas;
  if (rows_) return blank_metas(file_, rows_->rows);
  throw DataError({.file = file_},
                  fmt::format("does not tell how many rows the split '{}' has", options_.split),
                  R"(give it "metas" or "rows")");
}

void SplitBuilder::add(LazyColumn column) {
  if (std::ranges::find(table_.columns, column.name, &LazyColumn::name) != table_.columns.end())
    throw DataError({.file = file_}, fmt::format("has two columns called '{}'", column.name), "rename one");
  table_.columns.push_back(std::move(column));
}

void SplitBuilder::add_text(const std::string& field) {
  const bool is_taken = std::ranges::find(table_.columns, "text", &LazyColumn::name) != table_.columns.end();
  if (is_taken && field.empty()) return;
  options_.fields.text = field;
  if (std::optional<LazyColumn> text = text_column(metas(), file_, options_)) add(std::move(*text));
}

Table SplitBuilder::finish(std::string format, std::string group_field) && {
  table_.metas = metas();
  table_.format = std::move(format);
  table_.group_field = std::move(group_field);
  return std::move(table_);
}

}  // namespace shardwave
