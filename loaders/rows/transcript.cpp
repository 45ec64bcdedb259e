#include "shardwave/loaders/rows/transcript.h"

#include <algorithm>
#include <vector>

#include "shardwave/dataio/table/fields.h"
#include "shardwave/dataio/transcript.h"

namespace shardwave {

std::string transcript_among(const Dataset& dataset, std::span<const UsedColumn> columns,
                             const LoaderOptions& options) {
  const auto is_whole = [&](const std::string& name) {
    return std::ranges::count(options.whole_columns, name) > 0;
  };
  for (const UsedColumn& column : columns) {
    if (column.text != nullptr && !is_whole(column.name) &&
        holds_a_transcript(dataset, column.name, *column.text))
      return column.name;
  }
  for (const std::string& name : options.text_fields) {
    if (!is_whole(name) && names_a_transcript(name) && find_field(dataset.metas(), name)) return name;
  }
  return "";
}

LoaderOptions with_whole_texts(const Dataset& dataset, LoaderOptions options) {
  std::vector<std::string>& whole = options.whole_columns;
  whole.insert(whole.end(), options.text_fields.begin(), options.text_fields.end());
  for (const std::string& name : options.columns) {
    if (dataset.column(name).as_text() != nullptr) whole.push_back(name);
  }
  return options;
}

}  // namespace shardwave
