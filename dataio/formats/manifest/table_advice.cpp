#include "shardwave/dataio/formats/manifest/table_advice.h"

#include <fmt/core.h>

#include <algorithm>
#include <utility>
#include <vector>

#include "shardwave/dataio/core/json.h"
#include "shardwave/dataio/metas/likely_rows.h"
#include "shardwave/dataio/metas/nested_index.h"
#include "shardwave/dataio/metas/time_names.h"
#include "shardwave/dataio/table/fields.h"
#include "shardwave/dataio/table/file_names.h"
#include "shardwave/dataio/table/nested_fields.h"

namespace shardwave {

InnerRows inner_rows_of(const Metas& metas) {
  std::vector<std::string> paths = likely_rows(Json::array({metas.row(0)}));
  const bool may_be_clips = std::erase(paths, "[]") > 0;
  if (paths.empty()) return {};
  for (std::string& path : paths) path.erase(0, path.starts_with("[].") ? 3 : 2);
  return {.advice = fmt::format("its clips seem to lie inside its rows; pass {}", as_rows_options(paths)),
          .are_certain = !may_be_clips};
}

std::string advice_on_path_fields(const Metas& metas) {
  const Json row = metas.row(0);
  std::vector<std::string> names = field_names(metas);
  for (std::string& name : nested_names(row)) names.push_back(std::move(name));
  std::erase_if(names, [&](const std::string& name) {
    const Json value = value_at(row, name);
    return !value.is_string() || !has_audio_suffix(plain_text(value));
  });
  if (names.empty()) return "";
  std::string advice =
      fmt::format("'{}' names audio files; pass {}", names[0], option("path_field", names[0]));
  if (names.size() > 1)
    advice += fmt::format(", and for each further column {}",
                          option("files", fmt::format("NAME={{{}}}", names[1])));
  return advice;
}

void refuse_two_starts(const Metas& metas, const std::string& manifest, const OpenOptions& options) {
  if (!options.fields.offset.empty()) return;
  for (const FieldSummary& field : metas.fields()) {
    if (!field.name.starts_with(kOuterPrefix) || field.filled == 0) continue;
    const TimeName name(field.name.substr(kOuterPrefix.size()));
    if (!name.is_clear || (name.role != TimeRole::kStart && name.role != TimeRole::kOffset)) continue;
    throw UsageError(
        {.file = manifest},
        fmt::format("the times of its rows may count from '{}', or from the start of the file", field.name),
        fmt::format("if from the file's, name their start by {}; otherwise take the outer objects as "
                    "the rows by {}",
                    option("offset_field"), option("rows")));
  }
}

void refuse_lone_document(const Metas& metas) {
  if (metas.rows() != 1) return;
  const Json only = metas.row(0);
  if (std::ranges::none_of(only, [](const Json& value) { return value.is_structured(); })) return;
  throw DataError({.file = metas.place(0).file}, "holds one JSON object, not rows",
                  fmt::format("lead to the rows inside it, as in {}", option("rows", "data[]")));
}

}  // namespace shardwave
