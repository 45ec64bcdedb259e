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

std::string wav_of(std::string_view id) { return fmt::format("wavs/{}.wav", id); }

Table open_ljspeech(const fs::path& file, const OpenOptions& options) {
  const std::string name = file_name_of(file);
  const auto read = [name](LabelWriter& writer) {
    const std::string path = writer.path_of(name);
    writer.start_file(name, existing_stamp(path));
    std::uint64_t rows = 0;
    for_each_line(open_file(path), [&](std::string_view line, std::uint64_t number) {
      if (line.find_first_not_of('|') == std::string_view::npos) return;
      Json fields = ljspeech_fields(line, {.file = path, .line = number});
      fields["path"] = wav_of(fields["id"].get<std::string>());
      writer.attach(writer.write(fields, number), rows++);
    });
    return rows;
  };
  const auto metas = open_labels({file.parent_path(), fmt::format("ljspeech-1 {}", name), 0, read}, options);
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
  if (candidate.kind != EntryKind::kFile || has_audio_suffix(candidate.path) ||
      candidate.head.find('|') == std::string::npos)
    return std::nullopt;
  const std::optional<std::string> id = first_ljspeech_id(open_file(candidate.path));
  if (!id || id->find_first_of(std::string_view("/\0", 2)) != std::string::npos || id->size() > 200)
    return std::nullopt;
  const fs::path file = absolute_path(candidate.path);
  const fs::path folder = file.parent_path();
  const bool has_its_name = lower_case(file_name_of(file)) == "metadata.csv";
  if (!is_offered(path_from(folder, wav_of(clip_name_of(*id)))) &&
      !(has_its_name && is_folder(path_from(folder, "wavs"))))
    return std::nullopt;
  return Source{.open_split = [file, options] { return open_ljspeech(file, options); }};
}

}  // namespace

/// LJSpeech's metadata.csv, or a part of it under another name, beside the folder wavs/.
extern Format ljspeech_format() {
  return {
      .name = "LJSpeech", .recognise = recognise_ljspeech, .options = {"text_field"}, .needs_listing = true};
}

}  // namespace shardwave
