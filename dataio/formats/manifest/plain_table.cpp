#include "shardwave/dataio/formats/manifest/plain_table.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <optional>
#include <utility>
#include <vector>

#include "shardwave/dataio/columns/span_fields.h"
#include "shardwave/dataio/core/json.h"
#include "shardwave/dataio/core/text.h"
#include "shardwave/dataio/formats/manifest/find_audio.h"
#include "shardwave/dataio/formats/manifest/manifest_audio.h"
#include "shardwave/dataio/formats/manifest/recipe_fields.h"
#include "shardwave/dataio/formats/manifest/row_paths.h"
#include "shardwave/dataio/formats/manifest/table_advice.h"
#include "shardwave/dataio/metas/derived_metas.h"
#include "shardwave/dataio/metas/text_column.h"
#include "shardwave/dataio/stores/stores.h"
#include "shardwave/dataio/table/fields.h"

namespace shardwave {
namespace {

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
      .paths =
          [=](std::uint64_t first, std::uint64_t count, std::string& buffer) {
            std::vector<std::string_view> paths = notes->texts(path_field, first, count, buffer);
            std::ranges::replace_if(paths, has_root_placeholder, std::string_view());
            return paths;
          },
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

OpenOptions with_root(OpenOptions options, const std::filesystem::path& root) {
  options.root = root;
  return options;
}

void add_audio_of_ids(Table& table, const std::string& manifest, const FoundAudio& found,
                      const OpenOptions& options) {
  // Times that are not understood concern only those who want the audio.
  const auto open = [found, metas = table.metas, source = absolute_path(manifest),
                     rooted = with_root(options, found.root)] {
    ManifestAudio audio = found.audio;
    // As with AudioCaps, the times may tell where the files were cut from.
    audio.spans = span_fields_of(source, metas, audio, rooted).spans(/*was_whole=*/true);
    return manifest_audio_column(source, metas, audio, rooted).open();
  };
  table.group_field = found.field;
  table.traits.infers_audio = true;
  table.columns.push_back({"audio", open});
}

void add_audio_of_paths(Table& table, const std::string& manifest, const std::vector<std::string>& paths,
                        const AudioFinder& finder, const std::shared_ptr<const NotedValues>& notes,
                        const OpenOptions& options) {
  ManifestAudio audio = audio_in_fields(table.metas, paths);
  const SpanFields spans = span_fields_of(manifest, table.metas, audio, options);
  audio.spans = spans.spans();
  if (spans.is_reread()) table.old_rows_option = option("old_reading", "true");
  table.group_field = paths.front();
  const LazyColumn as_written =
      manifest_audio_column(manifest, table.metas, audio, options, plain_rows(notes, paths.front(), spans));
  const auto open = [=, metas = table.metas, source = absolute_path(manifest), own = audio.spans] {
    std::optional<FoundAudio> found = finder.by_names();
    if (!found) return as_written.open();
    found->audio.spans = own;
    return manifest_audio_column(source, metas, found->audio, with_root(options, found->root)).open();
  };
  table.columns.push_back({as_written.name, open});
}

void note_lack_of_audio(Table& table, const std::string& manifest, const std::string& advice,
                        const OpenOptions& options) {
  if (options.fields.names_times() && options.files.empty()) {
    throw UsageError({.file = manifest}, "has no field with paths for an offset or duration to apply to",
                     fmt::format("name one with {}, or leave out {} and {}", option("path_field"),
                                 option("offset_field"), option("duration_field")));
  }
  table.audio_remedy = advice;
  if (!advice.empty()) {
    options.observer.warn(spelled(fmt::format("{}: {}", manifest, advice)));
    return;
  }
  table.audio_remedy = fmt::format(
      "name the field with the paths by {}, the folder in which to find its ids by {}, or build them by {}",
      option("path_field"), option("root"), option("files", "audio=PATTERN"));
}

}  // namespace

ManifestRows::ManifestRows(const std::string& manifest, const OpenOptions& options)
    : notes(std::make_shared<NotedValues>(audio_fields(options.fields))) {
  if (!options.root.empty() && store_of(options.root.native()).can_list() && !is_folder(options.root)) {
    throw UsageError({.file = options.root}, "is not a folder",
                     fmt::format("give {} the folder in which the paths start", option("root")));
  }
  all = open_metas(manifest, options, notes.get());
  if (all->rows() == 0)
    throw DataError({.file = manifest}, "holds no rows", "check that it is the right file");
  usable = without_skipped_rows(all, manifest, options);
}

Table plain_table(const std::string& manifest, const ManifestRows& rows,
                  const std::shared_ptr<const Metas>& metas, const OpenOptions& given) {
  Table table{.metas = metas};
  const std::vector<std::string> paths = fields_for(FieldRole::kPath, given.fields.path, *metas, manifest);
  const OpenOptions options = with_recipe_fields(given, *metas, paths);
  table.traits.infers_text = options.fields.text != given.fields.text;
  const bool is_nested = rows.all->dialect().is_nested;
  const bool seeks_audio = paths.empty() && options.fields.path.empty() && options.files.empty();
  const InnerRows inner = seeks_audio && !is_nested ? inner_rows_of(*metas) : InnerRows{};
  const AudioFinder finder(manifest, rows.usable, metas, paths, options);
  const std::optional<FoundAudio> found = inner.are_certain ? std::nullopt : finder.by_ids();
  if (is_nested && options.fields.path != kNoField) refuse_two_starts(*metas, manifest, options);
  // Notes, and those who copy a manifest, count the rows of the file.
  const bool has_all_rows = metas == rows.all;
  // Some of the rows might not show what all of them did.
  const bool is_guessed = found || (rows.all->dialect().cells.has_list && options.header.empty());
  table.layout.divides_by_rows = has_all_rows && !is_nested && !is_guessed;
  if (found) {
    add_audio_of_ids(table, manifest, *found, options);
  } else if (!paths.empty()) {
    add_audio_of_paths(table, manifest, paths, finder, has_all_rows ? rows.notes : nullptr, options);
  } else {
    const std::string advice =
        seeks_audio && inner.advice.empty() ? advice_on_path_fields(*metas) : inner.advice;
    note_lack_of_audio(table, manifest, advice, options);
  }
  if (std::optional<LazyColumn> text = text_column(metas, manifest, options))
    table.columns.push_back(std::move(*text));
  if (table.columns.empty() && options.files.empty() && !rows.all->dialect().is_table() && !is_nested)
    refuse_lone_document(*metas);
  return table;
}

}  // namespace shardwave
