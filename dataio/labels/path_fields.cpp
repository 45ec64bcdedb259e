#include "shardwave/dataio/labels/path_fields.h"

#include <fmt/core.h>

#include <algorithm>
#include <memory>
#include <utility>
#include <vector>

#include "shardwave/dataio/columns/file_table.h"
#include "shardwave/dataio/columns/stems.h"
#include "shardwave/dataio/core/json.h"
#include "shardwave/dataio/core/ordered_map.h"
#include "shardwave/dataio/core/text.h"
#include "shardwave/dataio/index/index_store.h"
#include "shardwave/dataio/labels/added_fields.h"
#include "shardwave/dataio/labels/path_pattern.h"
#include "shardwave/dataio/metas/derived_metas.h"
#include "shardwave/dataio/table/fields.h"

namespace shardwave {
namespace {

class PathFields : public Metas {
 public:
  PathFields(PathPattern pattern, TextOfRow path_of, std::uint64_t rows, std::uint64_t matching,
             std::uint64_t identity)
      : pattern_(std::move(pattern)),
        path_of_(std::move(path_of)),
        rows_(rows),
        matching_(matching),
        identity_(identity) {}

  std::uint64_t rows() const override { return rows_; }
  Place place(std::uint64_t row) const override { return {.file = path_of_(row), .row = row}; }
  std::uint64_t identity() const override { return identity_; }

  std::vector<FieldSummary> fields() const override {
    std::vector<FieldSummary> fields;
    for (const std::string& name : pattern_.names()) fields.push_back({name, matching_});
    return fields;
  }

  Json row(std::uint64_t row) const override {
    Json fields = Json::object();
    const std::string path = path_of_(row);
    if (const auto values = pattern_.match(path)) {
      for (std::size_t i = 0; i < values->size(); ++i) fields[pattern_.names()[i]] = valid_utf8((*values)[i]);
    }
    return fields;
  }

 private:
  PathPattern pattern_;
  TextOfRow path_of_;
  std::uint64_t rows_;
  std::uint64_t matching_;
  std::uint64_t identity_;
};

/// Gives "" for a row without a path.
TextOfRow paths_in_fields(const std::shared_ptr<const Metas>& metas, const std::vector<std::string>& fields) {
  return [metas, fields](std::uint64_t row) {
    for (const Json& value : metas->pick(row, fields)) {
      // Hugging Face has {"audio": {"path": ...}}.
      const Json& path = value.contains("path") ? value["path"] : value;
      if (path.is_string()) return path.get<std::string>();
    }
    return std::string();
  };
}

TextOfRow paths_of_files(const std::shared_ptr<const Column>& column) {
  return [column](std::uint64_t row) {
    const RowFiles& files = column->files()->files();
    try {
      return files.member_of ? files.member_of(row) : files.file_of(row).path;
    } catch (const DataError&) {
      return std::string();  // Reading the row reports it.
    }
  };
}

TextOfRow paths_of_rows(Table& table, const std::string& source, const OpenOptions& options) {
  const std::vector<std::string> fields =
      fields_for(FieldRole::kPath, options.fields.path, without_added_fields(*table.metas), source);
  if (!fields.empty()) return paths_in_fields(table.metas, fields);
  if (share_mixture(table.columns)) {
    const std::shared_ptr<const Column> audio =
        std::ranges::find(table.columns, "audio", &LazyColumn::name)->open();
    if (audio->files() != nullptr) return paths_of_files(audio);
  }
  throw UsageError({.file = source}, fmt::format("has no paths for {} to take apart", option("path_fields")),
                   fmt::format("name the field with the paths by {}, or leave it out", option("path_field")));
}

}  // namespace

void add_path_fields(Table& table, const std::string& source, const OpenOptions& options) {
  if (options.path_fields.empty()) return;
  const PathPattern pattern(options.path_fields);
  const TextOfRow path_of = paths_of_rows(table, source, options);
  const std::uint64_t rows = table.metas->rows();
  const auto build = [&](IndexWriter& /*writer*/) {
    RowTally others;
    ordered_for(
        rows, 4096, [&](std::uint64_t row) { return pattern.match(path_of(row)) ? 0 : 1; },
        [&](std::uint64_t row, int misses) {
          if (misses > 0) others.add(row);
        });
    return Json{{"others", others.count}, {"first", others.first}};
  };
  const std::string kind =
      fmt::format("path-fields-1 {}", to_text(Json::array({options.path_fields, options.fields.path})));
  const IndexPtr index = open_index({.source = source,
                                     .kind = fmt::format("{} {}", kind, options.split),
                                     .inputs = table.metas->identity(),
                                     .build = build},
                                    options);
  const std::uint64_t others = index->summary().at("others");
  if (others > 0) {
    const std::string finding =
        fmt::format("the pattern '{}' does not match {} of {} paths, such as '{}'", options.path_fields,
                    others, rows, printable(path_of(index->summary().at("first"))));
    if (others == rows) throw UsageError({.file = source}, finding, "correct " + option("path_fields"));
    options.observer.warn(fmt::format("{}: {}; those rows lack its fields", source, finding));
  }
  table.metas = with_added_fields(
      table.metas, std::make_shared<PathFields>(pattern, path_of, rows, rows - others, checksum(kind)),
      Precedence::kAddedFields);
  // A copy of the files in their own layout would lack the fields.
  table.layout.divides_by_rows = false;
  table.layout.description = nullptr;
}

}  // namespace shardwave
