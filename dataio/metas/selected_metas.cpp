#include "shardwave/dataio/metas/selected_metas.h"

#include <utility>

#include "shardwave/dataio/core/json.h"
#include "shardwave/dataio/index/index_store.h"

namespace shardwave {
namespace {

Json write_selection(const Metas& metas, const RowChoice& choice, IndexWriter& writer) {
  const std::vector<FieldSummary> fields = metas.fields();
  // Only fields with gaps have to be looked at to count them.
  std::vector<std::string> names;
  for (const FieldSummary& field : fields) {
    if (field.filled < metas.rows()) names.push_back(field.name);
  }
  std::vector<std::uint64_t> gaps(names.size());
  if (!choice.field.empty()) names.push_back(choice.field);

  std::uint64_t taken = 0;
  for (std::uint64_t row = 0; row < metas.rows() && taken != choice.limit; ++row) {
    const Json values = names.empty() ? Json() : metas.pick(row, names);
    if (!choice.field.empty() && !choice.keeps(values.back())) continue;
    writer.section("rows").add(row);
    ++taken;
    for (std::size_t i = 0; i < gaps.size(); ++i) gaps[i] += values[i].is_null() ? 1 : 0;
  }
  Json filled = Json::array();
  auto gap = gaps.begin();
  for (const FieldSummary& field : fields)
    filled.push_back(taken - (field.filled < metas.rows() ? *gap++ : 0));
  return {{"filled", filled}};
}

}  // namespace

SelectedMetas::SelectedMetas(std::shared_ptr<const Metas> all, const std::string& file,
                             const RowChoice& choice, const OpenOptions& options)
    : all_(std::move(all)),
      index_(
          open_index({.source = file,
                      .kind = choice.kind,
                      .inputs = all_->identity(),
                      .build = [&](IndexWriter& writer) { return write_selection(*all_, choice, writer); }},
                     options)),
      rows_(index_->records<std::uint64_t>("rows")),
      identity_(checksum(choice.kind, all_->identity())) {}

std::vector<FieldSummary> SelectedMetas::fields() const {
  std::vector<FieldSummary> fields = all_->fields();
  for (std::size_t i = 0; i < fields.size(); ++i) fields[i].filled = index_->summary().at("filled").at(i);
  return fields;
}

Json SelectedMetas::row(std::uint64_t row) const { return all_->row(rows_[row]); }

Place SelectedMetas::place(std::uint64_t row) const {
  Place place = all_->place(rows_[row]);
  place.row = row;
  return place;
}

Json SelectedMetas::pick(std::uint64_t row, std::span<const std::string> names) const {
  return all_->pick(rows_[row], names);
}

Json SelectedMetas::pick_from(const Storage& storage, std::uint64_t row,
                              std::span<const std::string> names) const {
  return all_->pick_from(storage, rows_[row], names);
}

}  // namespace shardwave
