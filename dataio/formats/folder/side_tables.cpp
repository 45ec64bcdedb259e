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
#include "shardwave/dataio/table/file_names.h"

namespace shardwave {
namespace {

using Clips = std::vector<ClipFinder::Clip>;

/// Gives the lines of one table to their clips.
class TableJoin {
 public:
  TableJoin(std::string_view path, const ClipFinder& clips, LabelWriter& writer)
      : path_(path), clips_(clips), writer_(writer) {}

  /// An id may stand for several copies of a clip, as in wavs/ and wavs_16k/, unless it names its folder.
  Clips with_id(std::string_view id) const {
    std::span<const ClipFinder::Clip> found = clips_.named(id, folder_of(path_));
    if (found.empty()) found = clips_.named(clip_name_of(id), folder_of(path_));
    Clips clips(found.begin(), found.end());
    std::string written(id);
    std::ranges::replace(written, '\\', '/');
    if (folder_of(written).empty()) return clips;
    written = (std::filesystem::path("/") / folder_of(written)).lexically_normal();
    const auto own_folder = [&](const ClipFinder::Clip& clip) {
      return fmt::format("/{}", folder_of(clip.path.substr(folder_of(path_).size())));
    };
    const bool is_exact = std::ranges::count(clips, written, own_folder) > 0;
    std::erase_if(clips, [&](const ClipFinder::Clip& clip) {
      const std::string own = own_folder(clip);
      // Either may start above the other, as a path from another machine does.
      return is_exact ? own != written : !own.ends_with(written) && !written.ends_with(own);
    });
    return clips;
  }

  Clips at_path(std::string written) const {
    std::ranges::replace(written, '\\', '/');
    const std::string path = (std::filesystem::path(folder_of(path_)) / trimmed(written)).lexically_normal();
    if (const ClipFinder::Clip* clip = clips_.at(path)) return {*clip};
    if (const auto respelled = name_on_disk(writer_.path_of("."), path);
        respelled && clips_.at(*respelled) != nullptr)
      return {*clips_.at(*respelled)};
    // A bare name, or a path from elsewhere, will do if only one file can be meant.
    const Clips namesakes = with_id(trimmed(written));
    return namesakes.size() == 1 ? namesakes : Clips();
  }

  void add(std::string_view name, const Clips& named, const Json& fields, std::uint64_t line) {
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

/// Hugging Face takes file_name, any NAME_file_name, and lists under their plurals.
std::vector<std::string> fields_with_files(const Metas& metas, const std::string& file) {
  if (const std::optional<std::string> field = find_field(metas, "file_name")) return {*field};
  std::vector<std::string> fields = field_names(metas);
  std::erase_if(fields, [](const std::string& name) {
    return !name.ends_with("_file_name") && !name.ends_with("file_names");
  });
  if (!fields.empty()) return fields;
  fields = fields_for(FieldRole::kPath, "", metas, file);
  if (const std::optional<std::string> id = find_field(metas, "id"); id && fields.empty()) return {*id};
  fields.resize(std::min<std::size_t>(fields.size(), 1));
  return fields;
}

/// False if it has no field that names files.
bool join_table_with_header(std::string_view path, TableJoin& join, LabelWriter& writer) {
  const std::string file = writer.path_of(path);
  const std::shared_ptr<const MetasFile> metas = open_metas(file, {});
  const std::vector<std::string> keys = fields_with_files(*metas, file);
  if (keys.empty()) return false;
  const std::vector<std::string> names = field_names(*metas);
  for (std::uint64_t row = 0; row < metas->rows(); ++row) {
    Json values = metas->pick(row, names);
    Json fields = Json::object();
    for (std::size_t i = 0; i < names.size(); ++i) fields[names[i]] = std::move(values[i]);
    for (const std::string& key : keys) {
      const Json& value = fields[key].contains("path") ? fields[key]["path"] : fields[key];
      Json labels = fields;
      if (key == "path") labels.erase(key);
      labels = as_labels(std::move(labels));
      // A text counts as a list of itself, and null as an empty one.
      for (const Json& item : value) {
        const std::string name = plain_text(item);
        join.add(name, join.at_path(name), labels, metas->place(row).line.value_or(0));
      }
    }
  }
  return true;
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
  const bool is_text = !lower_case(path).ends_with(".parquet");
  if (is_text && first_ljspeech_id(file)) {
    const SpeakerCell speaker = find_speaker_cell(file);
    for_each_line(file, [&](std::string_view line, std::uint64_t number) {
      if (line.find_first_not_of('|') == std::string_view::npos) return;
      const std::string name(cells_of(line, "|", 2)[0]);
      join.add(name, name.find('/') == std::string::npos ? join.with_id(name) : join.at_path(name),
               ljspeech_fields(line, speaker, {.line = number}), number);
    });
  } else if (const auto cell = is_text ? first_id_of_any_table(file) : std::nullopt;
             cell && !has_audio_suffix(*cell) && !join.with_id(*cell).empty()) {
    throw_resaved_ljspeech(file->name());
  } else if (!join_table_with_header(path, join, writer)) {
    writer.warn(fmt::format("{} has neither a header with file_name nor lines like id|text", path));
    return;
  }
  join.finish();
}

}  // namespace shardwave
