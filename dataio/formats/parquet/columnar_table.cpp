#include "shardwave/dataio/formats/parquet/columnar_table.h"

#include <fmt/core.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <memory>
#include <utility>

#include "shardwave/dataio/columnar/stored_columns.h"
#include "shardwave/dataio/columns/span_fields.h"
#include "shardwave/dataio/core/json.h"
#include "shardwave/dataio/formats/manifest/manifest_audio.h"
#include "shardwave/dataio/metas/text_column.h"
#include "shardwave/dataio/stores/stores.h"
#include "shardwave/dataio/table/fields.h"

namespace shardwave {
namespace {

using columnar::SetPtr;
using columnar::StoredColumn;
using StoredKind = columnar::ColumnRole::Kind;

bool holds_clips(const StoredColumn& column) {
  return column.role.kind == StoredKind::kAudioFiles || column.role.kind == StoredKind::kSamples;
}

bool has_column(const Table& table, std::string_view name) {
  return std::ranges::count(table.columns, name, &LazyColumn::name) > 0;
}

std::shared_ptr<const Column> open_stored(const SetPtr& set, const StoredColumn& column,
                                          const OpenOptions& options) {
  // About what stays in memory of pages that are read whole.
  constexpr std::uint64_t kManyBytes = 256U << 20U;
  if (!column.can_be_entered && column.bytes > kManyBytes) {
    options.observer.warn(
        fmt::format("{}: the compression of '{}' makes each row cost its whole page; for shuffled reading, "
                    "run `shardwave "
                    "prepare` on it",
                    set->files().source.native(), column.role.name));
  }
  switch (column.role.kind) {
    case StoredKind::kAudioFiles:
      return columnar::open_embedded_audio(set, column, options);
    case StoredKind::kSamples:
      return columnar::open_sample_lists(set, column, options);
    case StoredKind::kBytes:
      return columnar::open_embedded_bytes(set, column, options);
    default:
      return columnar::open_number_lists(set, column, options);
  }
}

void add_stored_columns(Table& table, const SetPtr& set, const OpenOptions& options) {
  std::vector<std::string> clips;
  for (const StoredColumn& column : set->columns()) {
    if (column.role.kind == StoredKind::kLeftOut) {
      options.observer.warn(fmt::format("{}: '{}' is left out, since each row has a list of files in it",
                                        set->files().source.native(), column.role.name));
      continue;
    }
    if (holds_clips(column)) clips.push_back(column.role.name);
    table.columns.push_back(
        {column.role.name, [set, &column, options] { return open_stored(set, column, options); }});
  }
  if (clips.empty() || has_column(table, "audio")) return;
  if (clips.size() == 1) std::ranges::find(table.columns, clips.front(), &LazyColumn::name)->name = "audio";
  table.audio_remedy = fmt::format("choose among its audio columns: {}", fmt::join(clips, ", "));
}

/// Embedded clips are cut already, and their times tell where they came from.
void refuse_path_options(const std::string& source, const OpenOptions& options) {
  const FieldNames& named = options.fields;
  for (const auto& [id, value] :
       {std::pair("offset_field", named.offset), std::pair("duration_field", named.duration),
        std::pair("end_field", named.end), std::pair("time_unit", options.time_unit)}) {
    if (!value.empty() && value != kNoField && options.files.empty())
      throw UsageError({.file = source}, fmt::format("holds its clips, which {} does not cut", option(id)),
                       "leave it out");
  }
  if (!options.root.empty() && options.files.empty()) {
    throw UsageError({.file = source}, fmt::format("holds its clips, so {} does not apply", option("root")),
                     fmt::format("leave it out, or name the field with paths by {}", option("path_field")));
  }
}

std::string named_path(const Metas& metas, std::uint64_t row, const std::vector<std::string>& fields) {
  const Json values = metas.pick(row, fields);
  for (const Json& value : values) {
    const Json& path = value.contains("path") ? value["path"] : value;
    if (path.is_string()) return path;
  }
  throw DataError(metas.place(row), fmt::format("has no path in '{}'", fields.front()),
                  fmt::format("fix the row, or name another field with {}", option("path_field")));
}

/// Paths start beside the first file, unless they are found from the top of the folder that was opened.
OpenOptions with_root(OpenOptions options, const SetPtr& set, const ManifestAudio& audio) {
  const columnar::ColumnarFiles& files = set->files();
  if (!options.root.empty() || files.names.front().find('/') == std::string::npos) return options;
  try {
    if (stamp_of(path_from(files.base, audio.path_of(0)))) options.root = files.base;
  } catch (const DataError&) {
    return options;  // The column reports it.
  }
  return options;
}

void add_named_audio(Table& table, const SetPtr& set, const OpenOptions& options) {
  const std::string first = set->files().path_of(0);
  const std::vector<std::string> fields = fields_for(FieldRole::kPath, options.fields.path, *set, first);
  if (fields.empty()) {
    table.audio_remedy = fmt::format("name the field with the paths by {}, or build them by {}",
                                     option("path_field"), option("files", "audio=PATTERN"));
    return;
  }
  const ManifestAudio audio{
      .key = fmt::format("columnar-1 {} {}", set->files().key, to_text(fields)),
      .path_of = [set, fields](std::uint64_t row) { return named_path(*set, row, fields); },
      .spans = SpanFields(set, first, options.fields, time_reading_of(options)).spans()};
  // A field that the user names goes before embedded clips.
  for (LazyColumn& column : table.columns) {
    if (column.name == "audio") column.name = "embedded";
  }
  table.columns.insert(table.columns.begin(),
                       manifest_audio_column(first, set, audio, with_root(options, set, audio)));
  table.group_field = fields.front();
  table.traits.groups_by_file = true;
}

void add_text(Table& table, const SetPtr& set, OpenOptions options) {
  if (has_column(table, "text")) return;
  // As LibriTTS calls it on the hub.
  if (options.fields.text.empty() && fields_for(FieldRole::kText, "", *set, "").empty())
    options.fields.text = find_field(*set, "text_normalized").value_or("");
  if (std::optional<LazyColumn> text = text_column(set, set->files().source, options))
    table.columns.push_back(std::move(*text));
}

}  // namespace

Table open_columnar_table(const columnar::ColumnarFiles& files, const OpenOptions& options) {
  const auto set = std::make_shared<const columnar::ColumnarSet>(files, options);
  if (set->rows() == 0)
    throw DataError({.file = files.source}, "holds no rows", "check that it is the right file");
  Table table{.format = set->is_parquet() ? "parquet" : "arrow", .metas = set};
  add_stored_columns(table, set, options);
  const bool names_paths = !options.fields.path.empty() && options.fields.path != kNoField;
  if (names_paths || (!has_column(table, "audio") && std::ranges::none_of(set->columns(), holds_clips))) {
    add_named_audio(table, set, options);
  } else {
    refuse_path_options(files.source, options);
  }
  add_text(table, set, options);
  return table;
}

}  // namespace shardwave
