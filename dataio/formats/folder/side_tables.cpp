#include "shardwave/dataio/formats/folder/side_tables.h"

#include <fmt/core.h>

#include <algorithm>
#include <filesystem>
#include <string>
#include <unordered_set>
#include <vector>

#include "shardwave/dataio/columns/name_on_disk.h"
#include "shardwave/dataio/core/human.h"
#include "shardwave/dataio/core/json.h"
#include "shardwave/dataio/core/text.h"
#include "shardwave/dataio/formats/folder/side_documents.h"
#include "shardwave/dataio/formats/ljspeech/ljspeech_lines.h"
#include "shardwave/dataio/labels/keyed_lines.h"
#include "shardwave/dataio/metas/open_metas.h"
#include "shardwave/dataio/table/fields.h"

namespace shardwave {
namespace {

using Clips = std::span<const ClipFinder::Clip>;

/// Gives the lines of one table to their clips.
class TableJoin {
 public:
  TableJoin(std::string_view path, const ClipFinder& clips, LabelWriter& writer)
      : path_(path), clips_(clips), writer_(writer) {}

  /// An id may stand for several copies of a clip, as in wavs/ and wavs_16k/.
  Clips with_id(std::string_view id) const {
    const Clips exact = clips_.named(id, folder_of(path_));
    return exact.empty() ? clips_.named(clip_name_of(id), folder_of(path_)) : exact;
  }

  Clips at_path(std::string written) const {
    std::ranges::replace(written, '\\', '/');
    const std::string path = (std::filesystem::path(folder_of(path_)) / trimmed(written)).lexically_normal();
    if (const ClipFinder::Clip* clip = clips_.at(path)) return {clip, 1};
    if (const auto respelled = name_on_disk(writer_.path_of("."), path);
        respelled && clips_.at(*respelled) != nullptr)
      return {clips_.at(*respelled), 1};
    // A bare name, or a path from elsewhere, will do if only one file can be meant.
    const Clips namesakes = with_id(trimmed(written));
    const bool is_meant =
        namesakes.size() == 1 &&
        (written.find('/') == std::string::npos ||
         written.ends_with(fmt::format("/{}", namesakes[0].path.substr(folder_of(path_).size()))));
    return is_meant ? namesakes : Clips();
  }

  void add(std::string_view name, Clips named, const Json& fields, std::uint64_t line) {
    ++lines_;
    if (named.empty() && strays_++ == 0) first_stray_ = excerpt(name);
    for (const ClipFinder::Clip& clip : named) {
      if (!clip.row) continue;
      if (!taken_.insert(*clip.row).second) {
        throw DataError(
            {.line = line}, fmt::format("names '{}' for the second time", excerpt(name)),
            "keep one line for each file, or name the table as the source to get a row for each line");
      }
      writer_.attach(writer_.write(fields, line), *clip.row);
    }
  }

  void finish() const {
    if (lines_ == 0) writer_.warn(fmt::format("{} names no files", path_));
    if (strays_ == 0) return;
    writer_.warn(fmt::format("{} has {} without an audio file, such as '{}'", path_, counted(strays_, "line"),
                             first_stray_));
  }

 private:
  std::string_view path_;
  const ClipFinder& clips_;
  LabelWriter& writer_;
  std::unordered_set<std::uint64_t> taken_;
  std::uint64_t lines_ = 0;
  std::uint64_t strays_ = 0;
  std::string first_stray_;
};

/// From an id such as 19-198-0001.
void add_speaker_and_chapter(std::string_view id, Json& fields) {
  const std::vector<std::string_view> parts = cells_of(id, "-_", 3);
  const auto is_number = [](std::string_view part) {
    return !part.empty() && part.find_first_not_of("0123456789") == std::string_view::npos;
  };
  if (parts.size() < 3 || !is_number(parts[0]) || !is_number(parts[1])) return;
  fields["speaker"] = parts[0];
  fields["chapter"] = parts[1];
}

/// Hugging Face takes file_name, and any NAME_file_name.
std::vector<std::string> fields_with_files(const Metas& metas, const std::string& file) {
  if (const std::optional<std::string> field = find_field(metas, "file_name")) return {*field};
  std::vector<std::string> fields = field_names(metas);
  std::erase_if(fields, [](const std::string& name) { return !name.ends_with("_file_name"); });
  if (!fields.empty()) return fields;
  fields = fields_for(FieldRole::kPath, "", metas, file);
  if (const std::optional<std::string> id = find_field(metas, "id"); id && fields.empty()) return {*id};
  fields.resize(std::min<std::size_t>(fields.size(), 1));
  return fields;
}

void join_table_with_header(std::string_view path, TableJoin& join, LabelWriter& writer) {
  const std::string file = writer.path_of(path);
  const std::shared_ptr<const MetasFile> metas = open_metas(file, {});
  const std::vector<std::string> keys = fields_with_files(*metas, file);
  if (keys.empty()) {
    writer.warn(fmt::format("{} has neither a header with file_name nor lines like id|text", path));
    return;
  }
  const std::vector<std::string> names = field_names(*metas);
  for (std::uint64_t row = 0; row < metas->rows(); ++row) {
    Json values = metas->pick(row, names);
    Json fields = Json::object();
    for (std::size_t i = 0; i < names.size(); ++i) fields[names[i]] = std::move(values[i]);
    for (const std::string& key : keys) {
      const Json& value = fields[key].contains("path") ? fields[key]["path"] : fields[key];
      if (value.is_null()) continue;
      const std::string name = plain_text(value);
      Json labels = fields;
      if (key == "path") labels.erase(key);
      join.add(name, join.at_path(name), as_labels(std::move(labels)), metas->place(row).line.value_or(0));
    }
  }
}

}  // namespace

void write_transcripts(std::string_view path, const ByteSourcePtr& file, bool has_original,
                       const ClipFinder& clips, LabelWriter& writer) {
  TableJoin join(path, clips, writer);
  for_each_line(file, [&](std::string_view line, std::uint64_t number) {
    std::vector<std::string_view> cells = has_original ? cells_of(line, "\t", 3) : cells_of(line, "\t", 2);
    // An id may have spaces if a tab follows it.
    if (!has_original && join.with_id(cells[0]).empty()) cells = cells_of(line, " \t|", 2);
    Json fields{{"id", cells[0]}, {"text", cells.size() > 1 ? cells.back() : ""}};
    if (cells.size() == 3) fields["original_text"] = cells[1];
    add_speaker_and_chapter(cells[0], fields);
    join.add(cells[0], join.with_id(cells[0]), fields, number);
  });
  join.finish();
}

void write_metadata(std::string_view path, const ByteSourcePtr& file, const ClipFinder& clips,
                    LabelWriter& writer) {
  TableJoin join(path, clips, writer);
  if (first_ljspeech_id(file)) {
    for_each_line(file, [&](std::string_view line, std::uint64_t number) {
      if (line.find_first_not_of('|') == std::string_view::npos) return;
      const std::string name(cells_of(line, "|", 2)[0]);
      join.add(name, name.find('/') == std::string::npos ? join.with_id(name) : join.at_path(name),
               ljspeech_fields(line, {.line = number}), number);
    });
  } else {
    join_table_with_header(path, join, writer);
  }
  join.finish();
}

}  // namespace shardwave
