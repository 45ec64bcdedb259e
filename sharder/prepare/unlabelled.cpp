#include <fmt/core.h>

#include <algorithm>
#include <optional>
#include <string>
#include <vector>

#include "shardwave/dataio/core/json.h"
#include "shardwave/dataio/labels/added_fields.h"
#include "shardwave/dataio/table/description.h"
#include "shardwave/dataio/table/fields.h"
#include "shardwave/sharder/prepare/steps.h"
#include "shardwave/sharder/source/source_state.h"

namespace shardwave {
namespace {

/// A split of the prepared dataset, if its rows have nothing but paths. Rows of folders now have "folder"
/// too.
std::optional<Dataset> open_if_unlabelled(const std::filesystem::path& out) {
  if (!stamp_of(out / kDescriptionName) || !Job::recipe_in(out).is_object()) return std::nullopt;
  try {
    const Dataset prepared(out, {.split = splits_of(out, {}).front()});
    std::vector<std::string> fields = field_names(prepared.metas());
    std::erase(fields, "segment_start_s");
    return fields == std::vector<std::string>{"path"} ? std::optional(prepared) : std::nullopt;
  } catch (const Error&) {
    return std::nullopt;  // The job reports it.
  }
}

bool has_added_fields(const SourceSplit& split) {
  return &without_added_fields(split.metas()) != &split.metas();
}

bool has_more_than_paths(const SourceSplit& split) {
  return std::ranges::any_of(field_names(split.metas()),
                             [](const std::string& name) { return name != "path" && name != "folder"; });
}

}  // namespace

std::vector<SourceSplit> as_labelled_as(const std::filesystem::path& out, std::vector<SourceSplit> splits) {
  if (std::ranges::none_of(splits, has_added_fields)) return splits;
  const PrepareOptions& options = splits.front().options();
  const OpenOptions& open = options.source;
  if (!open.path_fields.empty() || !open.row_per.empty() || !open.fields.text.empty()) return splits;
  const std::optional<Dataset> prepared = open_if_unlabelled(out);
  if (!prepared) return splits;
  if (std::ranges::any_of(splits, has_more_than_paths)) {
    open.observer.warn(fmt::format(
        "{}: was prepared without the labels in its source, and stays so; to get them, name another folder",
        out.native()));
  }
  const bool keeps_text = !options.columns.empty() || open.files.contains("text") ||
                          std::ranges::count(prepared->column_names(), "text") > 0;
  for (SourceSplit& split : splits) split.leave_out_labels(keeps_text);
  return splits;
}

}  // namespace shardwave
