#include "shardwave/dataio/table/format.h"

#include "shardwave/dataio/core/json.h"

namespace shardwave {

OptionIds with_field_options(OptionIds ids) {
  ids.insert(ids.end(),
             {"path_field", "offset_field", "duration_field", "end_field", "text_field", "time_unit"});
  return ids;
}

FileLayout layout_of_file(const std::string& path, const std::string& name, Json column,
                          const std::string& metas, const OpenOptions& options) {
  // A description cannot say these.
  if (!options.header.empty() || !options.rows.empty()) return {};
  const std::filesystem::path file = absolute_path(path);
  column["path"] = file_name_of(file);
  Json description{{"columns", {{name, std::move(column)}}}};
  if (!metas.empty()) {
    const std::filesystem::path whole = absolute_path(metas);
    description["metas"] = store_of(path).is_remote() || store_of(metas).is_remote()
                               ? whole
                               : whole.lexically_relative(file.parent_path());
  }
  if (!options.fields.text.empty()) description["text_field"] = options.fields.text;
  return {.description = std::make_shared<const Json>(std::move(description)), .folder = file.parent_path()};
}

}  // namespace shardwave
