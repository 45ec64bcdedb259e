#include "shardwave/dataio/columns/row_survey.h"

#include <fmt/core.h>

#include <optional>

#include "shardwave/dataio/core/json.h"
#include "shardwave/dataio/core/ordered_map.h"
#include "shardwave/dataio/index/index_store.h"

namespace shardwave {
namespace {

/// Drops from `common` what `form` does not share.
void narrow(ArraySummary& common, const RowForm& form) {
  if (common.dtype != form.dtype) common.dtype.reset();
  if (common.shape && common.shape->size() != form.shape.size()) common.shape.reset();
  for (std::size_t axis = 0; common.shape && axis < form.shape.size(); ++axis) {
    if ((*common.shape)[axis] != form.shape[axis]) (*common.shape)[axis] = -1;
  }
}

Json add_up(std::uint64_t rows, const std::function<RowForm(std::uint64_t)>& form_of) {
  RowSurvey survey;
  const auto form_if_readable = [&](std::uint64_t row) -> std::optional<RowForm> {
    try {
      return form_of(row);
    } catch (const DataError&) {
      return std::nullopt;
    }
  };
  ordered_for(rows, 512, form_if_readable, [&](std::uint64_t row, const std::optional<RowForm>& form) {
    if (!form) {
      survey.unreadable.add(row);
      return;
    }
    if (row == survey.unreadable.count) survey.arrays = {.dtype = form->dtype, .shape = form->shape};
    narrow(survey.arrays, *form);
    survey.bytes += form->stored_bytes;
  });
  Json kept{
      {"unreadable", survey.unreadable.count}, {"first", survey.unreadable.first}, {"bytes", survey.bytes}};
  if (survey.arrays.dtype) kept["dtype"] = *survey.arrays.dtype;
  if (survey.arrays.shape) kept["shape"] = *survey.arrays.shape;
  return kept;
}

}  // namespace

RowSurvey survey_rows(const FileTable& table, const std::string& kind,
                      const std::function<RowForm(std::uint64_t)>& form_of, const OpenOptions& options) {
  const RowFiles& files = table.files();
  const auto survey_all = [&] { return add_up(files.metas->rows(), form_of); };
  const IndexRequest request{.source = files.source,
                             .kind = fmt::format("survey-1 {} {}", kind, table.key()),
                             .inputs = table.version(),
                             .build = [&](IndexWriter&) { return survey_all(); }};
  // A checkpoint is one row with hundreds of columns, none of which is worth a file.
  constexpr std::uint64_t kFewRows = 64;
  const Json kept = files.metas->rows() <= kFewRows ? survey_all() : open_index(request, options)->summary();
  RowSurvey survey{.unreadable = {kept.at("unreadable"), kept.at("first")}, .bytes = kept.at("bytes")};
  if (kept.contains("dtype")) survey.arrays.dtype = kept["dtype"].get<DType>();
  if (kept.contains("shape")) survey.arrays.shape = kept["shape"].get<Shape>();
  return survey;
}

}  // namespace shardwave
