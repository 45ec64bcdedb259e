#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cctype>
#include <filesystem>
#include <utility>

#include "shardwave/dataio/columns/span_fields.h"
#include "shardwave/dataio/core/json.h"
#include "shardwave/dataio/core/text.h"
#include "shardwave/dataio/formats/folder/folder_splits.h"
#include "shardwave/dataio/formats/folder/foreign_formats.h"
#include "shardwave/dataio/formats/manifest/manifest_audio.h"
#include "shardwave/dataio/formats/manifest/manifest_lhotse.h"
#include "shardwave/dataio/io/text_stream.h"
#include "shardwave/dataio/metas/derived_metas.h"
#include "shardwave/dataio/metas/dialect.h"
#include "shardwave/dataio/metas/noted_values.h"
#include "shardwave/dataio/metas/open_metas.h"
#include "shardwave/dataio/metas/text_column.h"
#include "shardwave/dataio/table/fields.h"
#include "shardwave/dataio/table/file_names.h"
#include "shardwave/dataio/table/format.h"

namespace shardwave {
namespace {

using Names = std::vector<std::string>;

bool has_manifest_suffix(const std::string& path) {
  constexpr auto kSuffixes = std::to_array<std::string_view>({".jsonl", ".ndjson", ".json", ".csv", ".tsv"});
  std::filesystem::path name = lower_case(path);
  if (name.extension() == ".gz") name.replace_extension();
  return std::ranges::count(kSuffixes, name.extension().native()) > 0;
}

bool is_manifest(const Candidate& candidate) {
  if (candidate.kind != EntryKind::kFile || has_audio_suffix(candidate.path)) return false;
  if (has_manifest_suffix(candidate.path)) return true;
  std::string head;
  try {
    TextStream(open_file(candidate.path)).append_to(head, 4096);
  } catch (const DataError&) {
    return false;
  }
  const bool lists_audio = has_audio_suffix(trimmed(std::string_view(head).substr(0, head.find('\n'))));
  return is_text(head) && head.find('\0') == std::string::npos &&
         (lists_audio || head.find_first_of("{,;|\t") != std::string::npos);
}

std::string path_in(const Metas& metas, std::uint64_t row, const Names& fields) {
  Json values = metas.pick(row, fields);
  for (std::size_t i = 0; i < fields.size(); ++i) {
    // Hugging Face exports have {"audio": {"path": ...}}.
    Json& value = values[i].contains("path") ? values[i]["path"] : values[i];
    if (value.is_string()) return std::move(value.get_ref<std::string&>());
    if (value.is_null()) continue;
    throw DataError(metas.place(row),
                    fmt::format("'{}' is {}, not a path", fields[i], excerpt(to_text(value))),
                    "fix the row, or name another field with " + option("path_field"));
  }
  throw DataError(metas.place(row), fmt::format("has no '{}'", fields.front()),
                  "name the audio file, or remove the row");
}

/// Such as a config, or rows wrapped in {"data": [...]}.
void refuse_lone_document(const Metas& metas) {
  if (metas.rows() != 1) return;
  const Json only = metas.row(0);
  if (std::ranges::none_of(only, [](const Json& value) { return value.is_structured(); })) return;
  throw DataError({.file = metas.place(0).file}, "holds one JSON object, not rows",
                  "write an object for each clip, one to a line or in an array");
}

/// The pass over the rows asks this often, so most names are told without being taken apart.
bool may_bound_rows(std::string_view field) {
  constexpr auto kParts =
      std::to_array<std::string_view>({"start", "beg", "onset", "offset", "end", "stop", "dur"});
  const std::string name = lower_case(field);
  return std::ranges::any_of(kParts,
                             [&](std::string_view part) { return name.find(part) != std::string::npos; }) &&
         TimeName(field).role != TimeRole::kNone;
}

WhatToNote audio_fields(const FieldNames& named) {
  return [named](std::string_view field) {
    if (named.path == kNoField) return NoteAs::kNothing;
    if (may_serve(FieldRole::kPath, named.path, field)) return NoteAs::kText;
    const bool is_time = may_bound_rows(field) || may_serve(FieldRole::kOffset, named.offset, field) ||
                         may_serve(FieldRole::kDuration, named.duration, field) ||
                         may_serve(FieldRole::kEnd, named.end, field);
    return is_time ? NoteAs::kNumber : NoteAs::kNothing;
  };
}

PlainRows plain_rows(const std::shared_ptr<const NotedValues>& notes, const std::string& path_field,
                     const SpanFields& spans) {
  if (!notes || notes->rows() == 0) return {};
  return {
      .paths = [=](std::uint64_t first, std::uint64_t count,
                   std::string& buffer) { return notes->texts(path_field, first, count, buffer); },
      .spans = [=](std::uint64_t first, std::uint64_t count) { return spans.plain(*notes, first, count); }};
}

/// A start that is not understood does no harm if the files show that they were cut at it.
SpanFields span_fields_of(const std::string& manifest, const std::shared_ptr<const Metas>& metas,
                          ManifestAudio audio, const OpenOptions& options) {
  FieldNames named = options.fields;
  try {
    return {metas, manifest, named, time_reading_of(options)};
  } catch (const UnreadStart& unread) {
    named.offset = unread.field;
    audio.spans = SpanFields(metas, manifest, named, {.time_unit = options.time_unit}).spans();
    if (!are_cut_already(manifest, *metas, audio, options)) throw;
  }
  named.offset = kNoField;
  return {metas, manifest, named, time_reading_of(options)};
}

Table plain_table(const std::string& manifest, const std::shared_ptr<const Metas>& metas,
                  const std::shared_ptr<const NotedValues>& notes, const OpenOptions& options) {
  Table table{.metas = metas};
  const Names paths = fields_for(FieldRole::kPath, options.fields.path, *metas, manifest);
  if (paths.empty()) {
    if (options.fields.names_times() && options.files.empty()) {
      throw UsageError({.file = manifest}, "has no field with paths for an offset or duration to apply to",
                       fmt::format("name one with {}, or leave out {} and {}", option("path_field"),
                                   option("offset_field"), option("duration_field")));
    }
    table.audio_remedy = fmt::format("name the field with the paths by {}, or build them by {}",
                                     option("path_field"), option("files", "audio=PATTERN"));
  } else {
    ManifestAudio audio{.key = fmt::format("manifest-2 {} {}", to_text(paths), metas->skipped_rows_key()),
                        .path_of = [metas, paths](std::uint64_t row) { return path_in(*metas, row, paths); }};
    const SpanFields spans = span_fields_of(manifest, metas, audio, options);
    audio.spans = spans.spans();
    if (spans.is_reread()) table.old_rows_option = option("old_reading", "true");
    table.group_field = paths.front();
    table.columns.push_back(
        manifest_audio_column(manifest, metas, audio, options, plain_rows(notes, paths.front(), spans)));
  }
  if (std::optional<LazyColumn> text = text_column(metas, manifest, options))
    table.columns.push_back(std::move(*text));
  if (table.columns.empty() && options.files.empty()) refuse_lone_document(*metas);
  return table;
}

/// All rows of a manifest, and what the pass over them noted.
struct ManifestRows {
  ManifestRows(const std::string& manifest, const OpenOptions& options)
      : notes(std::make_shared<NotedValues>(audio_fields(options.fields))) {
    if (!options.root.empty() && !is_folder(options.root)) {
      throw UsageError({.file = options.root}, "is not a folder",
                       fmt::format("give {} the folder in which the paths start", option("root")));
    }
    all = open_metas(manifest, options, notes.get());
    if (all->rows() == 0)
      throw DataError({.file = manifest}, "holds no rows", "check that it is the right file");
    usable = without_skipped_rows(all, manifest, options);
  }

  std::shared_ptr<NotedValues> notes;
  std::shared_ptr<const MetasFile> all;
  std::shared_ptr<const Metas> usable;
};

/// From the start alone, so that other manifests need no pass to tell their splits.
bool may_have_splits(const std::string& manifest) {
  std::string head;
  TextStream(open_file(manifest)).append_to(head, 1U << 16U);
  head = lower_case(head);
  // Most manifests have an offset, which is no set.
  for (std::size_t at = 0; (at = head.find("set", at)) != std::string::npos; ++at) {
    if (at == 0 || std::isalpha(static_cast<unsigned char>(head[at - 1])) == 0) return true;
  }
  return std::ranges::any_of(kSplitFields, [&](std::string_view name) {
    return name != "set" && head.find(name) != std::string::npos;
  });
}

/// `split_field` is empty for all rows.
Table open_manifest(const std::string& manifest, const ManifestRows& rows, const std::string& split_field,
                    const OpenOptions& options) {
  const std::shared_ptr<const Metas> metas =
      split_field.empty() ? rows.usable : without_other_splits(rows.usable, manifest, split_field, options);
  std::optional<Table> lhotse = lhotse_table(manifest, metas, options);
  // Notes, and those who copy a manifest, count the rows of the file.
  const bool has_all_rows = metas == rows.all;
  Table table = lhotse ? std::move(*lhotse)
                       : plain_table(manifest, metas, has_all_rows ? rows.notes : nullptr, options);
  if (!lhotse) table.format = rows.all->dialect().format;
  if (!has_all_rows)
    table.old_rows_option = rows.usable == rows.all && table.old_rows_option.empty()
                                ? option("split", "all")
                                : option("old_reading", "true");
  table.layout.divides_by_rows = has_all_rows;
  table.traits.groups_by_file = true;
  return table;
}

Source manifest_source(const std::string& path, const OpenOptions& options) {
  Source source{.open_split = [path, options] { return open_manifest(path, {path, options}, "", options); }};
  // A table without files has nothing that could be trained on.
  if (options.fields.path == kNoField && options.files.empty()) return source;
  if (options.split == kAllSplits && !options.old_reading && may_have_splits(path))
    source.splits = {options.split};
  if (options.split == kAllSplits || options.old_reading || !may_have_splits(path)) return source;
  const ManifestRows rows(path, options);
  std::string field;
  for (const char* name : kSplitFields) {
    const std::optional<std::string> found = find_field(*rows.usable, name);
    if (!found || !field.empty()) continue;
    if (!has_held_out_split(splits_in_field(*rows.usable, path, *found, options, /*is_a_guess=*/true)))
      continue;
    field = *found;
    source.splits = splits_in_field(*rows.usable, path, field, options);
  }
  source.open_split = [path, rows, field, options] { return open_manifest(path, rows, field, options); };
  return source;
}

/// A Kaldi table or a YAML file may pass for a manifest at first sight, and then fail as one.
template <class Work>
auto naming_format(const Candidate& file, const Work& work) {
  try {
    return work();
  } catch (const DataError& fault) {
    const std::optional<ForeignFormat> format = foreign_format_of(file.path, file.head);
    if (!format || format->is_any_text) throw;
    throw DataError(fault.place(),
                    fmt::format("is {}, and does not open as a table: {}", format->name, fault.finding()),
                    std::string(format->remedy));
  }
}

std::optional<Source> recognise_manifest(const Candidate& candidate, const OpenOptions& options) {
  refuse_foreign_format(candidate, true);
  if (!is_manifest(candidate)) return std::nullopt;
  Source source = naming_format(candidate, [&] { return manifest_source(candidate.path, options); });
  source.open_split = [candidate, open = source.open_split] { return naming_format(candidate, open); };
  return source;
}

}  // namespace

/// A jsonl, JSON, CSV or TSV file whose rows name their audio.
extern Format manifest_format() {
  return {.name = "manifest",
          .recognise = recognise_manifest,
          .options = with_field_options({"root"}),
          .needs_listing = true};
}

}  // namespace shardwave
