#include "shardwave/dataio/formats/folder/speaker_tables.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <string>
#include <unordered_map>
#include <vector>

#include "shardwave/dataio/core/json.h"
#include "shardwave/dataio/core/text.h"
#include "shardwave/dataio/labels/keyed_lines.h"

namespace shardwave {
namespace {

struct SpeakerTable {
  std::string_view name;
  std::string_view separators;
  /// Of the cells after the speaker's id. A hyphen stands for one that is not read.
  std::string_view fields;
  /// How far the speaker's folder lies above a file.
  int levels = 0;
};

constexpr auto kSpeakerTables = std::to_array<SpeakerTable>({
    {"speakers.txt", "|", "gender - - speaker_name", 2},
    {"metainfo.txt", "|", "gender -", 2},
    {"speaker-info.txt", kBlanks, "age gender accent region", 1},
    {"vox1_meta.csv", "\t", "speaker_name gender nationality set", 2},
    {"vox2_meta.csv", ",\t", "vggface2_id gender set", 2},
});

std::string_view speaker_of(std::string_view path, int levels) {
  for (int level = 0; level < levels; ++level)
    path = path.substr(0, folder_of(path).size() - (folder_of(path).empty() ? 0 : 1));
  return name_in(path);
}

}  // namespace

bool is_speaker_table(std::string_view lower_case_name) {
  return std::ranges::count(kSpeakerTables, lower_case_name, &SpeakerTable::name) > 0;
}

void write_speakers(std::string_view path, const ByteSourcePtr& file, const ClipFinder& clips,
                    LabelWriter& writer) {
  const SpeakerTable& table =
      *std::ranges::find(kSpeakerTables, lower_case(name_in(path)), &SpeakerTable::name);
  const std::vector<std::string_view> names = cells_of(table.fields, kBlanks, table.fields.size());
  std::unordered_map<std::string, std::vector<std::uint64_t>> rows_of;
  const auto [first, end] = clips.rows_below(folder_of(path));
  for (std::uint64_t row = first; row < end; ++row)
    rows_of[std::string(speaker_of(clips.rows()[row], table.levels))].push_back(row);
  const std::size_t speakers = rows_of.size();
  for_each_line(file, [&](std::string_view line, std::uint64_t number) {
    const std::vector<std::string_view> cells = cells_of(line, table.separators, names.size() + 1);
    auto found = rows_of.find(std::string(cells[0]));
    // The first VCTK lists p225 as 225.
    if (found == rows_of.end()) found = rows_of.find(fmt::format("p{}", cells[0]));
    // Headers and comments name no speaker.
    if (found == rows_of.end() || cells.size() < 3) return;
    Json fields{{"speaker", found->first}};
    for (std::size_t i = 1; i < cells.size(); ++i) {
      if (names[i - 1] != "-") fields[std::string(names[i - 1])] = cells[i];
    }
    const LabelWriter::Written written = writer.write(fields, number);
    for (const std::uint64_t row : found->second) writer.attach(written, row);
    rows_of.erase(found);
  });
  if (rows_of.size() == speakers)
    writer.warn(fmt::format("{} names none of the folders, and is not read", path));
}

}  // namespace shardwave
