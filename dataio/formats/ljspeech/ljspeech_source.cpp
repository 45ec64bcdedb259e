#include <fmt/core.h>

#include <array>
#include <filesystem>
#include <string>
#include <utility>

#include "shardwave/dataio/columns/audio_files.h"
#include "shardwave/dataio/core/json.h"
#include "shardwave/dataio/core/text.h"
#include "shardwave/dataio/formats/ljspeech/ljspeech_lines.h"
#include "shardwave/dataio/labels/keyed_lines.h"
#include "shardwave/dataio/labels/label_index.h"
#include "shardwave/dataio/metas/text_column.h"
#include "shardwave/dataio/table/file_names.h"
#include "shardwave/dataio/table/format.h"

namespace shardwave {
namespace {

namespace fs = std::filesystem;

/// Of the clip in wavs/ with that id. Empty if there is none.
std::string suffix_of_clip(const fs::path& folder, const std::optional<std::string>& id) {
  if (!id || id->find_first_of(std::string_view("/\0", 2)) != std::string::npos || id->size() > 200)
    return "";
  for (const char* suffix : {".wav", ".flac", ".mp3", ".ogg", ".opus"}) {
    if (is_offered(path_from(folder, fmt::format("wavs/{}{}", clip_name_of(*id), suffix)))) return suffix;
  }
  return "";
}

Table open_ljspeech(const fs::path& file, const std::string& suffix, const OpenOptions& options) {
  const std::string name = file_name_of(file);
  const auto read = [name, suffix](LabelWriter& writer) {
    const std::string path = writer.path_of(name);
    writer.start_file(name, existing_stamp(path));
    const SpeakerCell speaker = find_speaker_cell(open_file(path));
    std::uint64_t rows = 0;
    for_each_line(open_file(path), [&](std::string_view line, std::uint64_t number) {
      if (line.find_first_not_of('|') == std::string_view::npos) return;
      Json fields = ljspeech_fields(line, speaker, {.file = path, .line = number});
      fields["path"] = fmt::format("wavs/{}{}", fields["id"].get<std::string>(), suffix);
      writer.attach(writer.write(fields, number), rows++);
    });
    return rows;
  };
  const auto metas =
      open_labels({file.parent_path(), fmt::format("ljspeech-2 {}", name), checksum(suffix), read}, options);
  const auto file_of = [metas](std::uint64_t row) {
    static const std::array<std::string, 1> names{"path"};
    return FileRef{.path = metas->pick(row, names)[0]};
  };
  const RowFiles files{
      .source = file, .key = "ljspeech-1", .base = file.parent_path(), .metas = metas, .file_of = file_of};
  Table table{.format = "LJSpeech",
              .metas = metas,
              .columns = {{"audio", [files, options] { return open_audio_files(files, {}, options); }}},
              .group_field = "path",
              .traits = {.groups_by_file = true}};
  if (std::optional<LazyColumn> text = text_column(metas, file, options))
    table.columns.push_back(std::move(*text));
  return table;
}

std::optional<Source> recognise_ljspeech(const Candidate& candidate, const OpenOptions& options) {
  // With these the user reads it as a table like any other.
  if (!options.header.empty() || !options.fields.path.empty() || options.files.contains("audio"))
    return std::nullopt;
  if (candidate.kind != EntryKind::kFile || has_audio_suffix(candidate.path)) return std::nullopt;
  const bool has_its_name = lower_case(file_name_of(candidate.path)) == "metadata.csv";
  if (!has_its_name && candidate.head.find('|') == std::string::npos) return std::nullopt;
  const fs::path file = absolute_path(candidate.path);
  const fs::path folder = file.parent_path();
  const ByteSourcePtr bytes = open_file(candidate.path);
  const std::optional<std::string> id = first_ljspeech_id(bytes);
  if (!id) {
    const std::optional<std::string> cell = first_id_of_any_table(bytes);
    if (cell && !has_audio_suffix(*cell) && !suffix_of_clip(folder, cell).empty())
      throw_resaved_ljspeech(candidate.path);
    return std::nullopt;
  }
  std::string suffix = suffix_of_clip(folder, id);
  if (suffix.empty() && has_its_name && id->find('/') == std::string::npos &&
      is_folder(path_from(folder, "wavs")))
    suffix = ".wav";
  if (suffix.empty()) return std::nullopt;
  return Source{.open_split = [file, suffix, options] { return open_ljspeech(file, suffix, options); }};
}

}  // namespace

/// LJSpeech's metadata.csv, or a part of it under another name, beside the folder wavs/.
extern Format ljspeech_format() {
  return {
      .name = "LJSpeech", .recognise = recognise_ljspeech, .options = {"text_field"}, .needs_listing = true};
}

}  // namespace shardwave
