#include "shardwave/dataio/formats/manifest/manifest_lhotse.h"

#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "shardwave/dataio/core/json.h"
#include "shardwave/dataio/formats/lhotse/composed_audio.h"
#include "shardwave/dataio/formats/lhotse/cut_plan.h"
#include "shardwave/dataio/formats/lhotse/stored_features.h"
#include "shardwave/dataio/formats/manifest/manifest_audio.h"
#include "shardwave/dataio/metas/text_column.h"
#include "shardwave/dataio/table/fields.h"

namespace shardwave {
namespace {

/// The audio of a row that is a span of one file.
struct Excerpt {
  std::string path;
  TimeSpan span;
};

/// Such rows need not state their rate or length, as those that are composed do.
Excerpt plain_excerpt(const Metas& metas, std::uint64_t row, bool is_cut) {
  const CutFields fields(metas, row);
  const Json json = some_fields(metas, row, fields_of_cut_plans());
  const Json& recording = is_cut ? member_of(json, "recording") : json;
  const bool is_span = !is_cut || fields.kind_of(json, Json()) == CutKind::kData;
  if (is_span && recording.is_null())
    fields.refuse("the cut has no recording", "attach one, or remove the cut");
  if (is_span && member_of(recording, "transforms").empty()) {
    std::vector<RecordingFile> files = files_of_recording(fields, recording, member_of(json, "channel"));
    if (files.size() == 1 && !is_cut) return {std::move(files[0].path), {.channels = files[0].choice}};
    if (files.size() == 1) {
      return {std::move(files[0].path),
              {fields.number(json, "start").value_or(0), fields.number(json, "duration"), files[0].choice}};
    }
  }
  plan_of_cut(fields, json);
  fields.refuse("the cut is more than a span of one file", "leave out " + option("old_reading"));
}

LazyColumn lhotse_audio(const std::string& manifest, const std::shared_ptr<const Metas>& metas, bool cuts,
                        const OpenOptions& options) {
  LazyColumn plain = manifest_audio_column(
      manifest, metas,
      {.key = "lhotse-1 " + metas->skipped_rows_key(),
       .path_of = [=](std::uint64_t row) { return plain_excerpt(*metas, row, cuts).path; },
       .spans = {.of = [=](std::uint64_t row,
                           const AudioFormat& /*file*/) { return plain_excerpt(*metas, row, cuts).span; }}},
      options);
  if (options.old_reading) return plain;
  return {plain.name, [source = absolute_path(manifest).string(), metas, options, plain] {
            const auto open_files = [&](const CutFiles& files) {
              const ManifestAudio audio{.key = "lhotse-parts-1 " + metas->skipped_rows_key(),
                                        .path_of = files.path_of,
                                        .spans = {.of = files.span_of}};
              return manifest_audio_column(source, files.metas, audio, options).open();
            };
            const std::shared_ptr<const Column> composed =
                open_composed_audio(source, metas, open_files, options);
            return composed ? composed : plain.open();
          }};
}

LazyColumn text_with_tracks(const std::shared_ptr<const Metas>& metas) {
  return text_column_from(metas, {"supervisions", "tracks"}, [](const Json& picked) {
    return text_of_cut({{"supervisions", picked[0]}, {"tracks", picked[1]}});
  });
}

}  // namespace

LazyColumn supervisions_text(const std::shared_ptr<const Metas>& metas) {
  return text_column_from(metas, {"supervisions"},
                          [](const Json& picked) { return text_of_cut({{"supervisions", picked[0]}}); });
}

std::optional<Table> lhotse_table(const std::string& manifest, const std::shared_ptr<const Metas>& metas,
                                  const OpenOptions& options) {
  const std::vector<FieldSummary> fields = metas->fields();
  const auto has = [&](std::string_view name) {
    return std::ranges::count(fields, name, &FieldSummary::name) > 0;
  };
  const bool cuts =
      has("supervisions") || (has("type") && (has("tracks") || has("recording") || has("feat_value")));
  if (!cuts && !(has("sources") && has("sampling_rate"))) return std::nullopt;

  const FieldNames& named = options.fields;
  const bool wants_audio = named.path != kNoField;
  // With a path field of their own, the rows are those of a plain manifest.
  if (wants_audio && !fields_for(FieldRole::kPath, named.path, *metas, manifest).empty()) return std::nullopt;
  if (named.names_times() || !options.time_unit.empty()) {
    throw UsageError({.file = manifest}, "Lhotse fixes the fields for offset and duration",
                     fmt::format("leave out {}, {} and {}", option("offset_field"), option("duration_field"),
                                 option("time_unit")));
  }
  Table table{.format = cuts ? "lhotse cuts" : "lhotse recordings", .metas = metas};
  if (has("recording")) table.group_field = "recording";
  if (wants_audio && (!cuts || has("recording") || has("tracks") || has("feat_value"))) {
    table.columns.push_back(lhotse_audio(manifest, metas, cuts, options));
  } else if (wants_audio) {
    table.audio_remedy =
        "these cuts have no recordings, so attach them or add files with " + option("files", "audio=PATTERN");
  }
  if (cuts && has_stored_features(*metas)) {
    // Beside audio, they would join the loader's default columns, and so change its batches and states.
    const bool stand_alone =
        wants_audio && table.columns.empty() && options.files.empty() && !options.old_reading;
    (stand_alone ? table.columns : table.on_request)
        .push_back(stored_features_column(manifest, metas, options));
  }
  if (named.text.empty() && has("tracks") && !options.old_reading) {
    table.columns.push_back(text_with_tracks(metas));
  } else if (named.text.empty() && has("supervisions")) {
    table.columns.push_back(supervisions_text(metas));
  } else if (std::optional<LazyColumn> text = text_column(metas, manifest, options)) {
    table.columns.push_back(std::move(*text));
  }
  return table;
}

}  // namespace shardwave
