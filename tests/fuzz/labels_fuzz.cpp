#include <algorithm>
#include <array>
#include <cmath>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "shardwave/dataio/core/json.h"
#include "shardwave/dataio/formats/folder/folder_survey.h"
#include "shardwave/dataio/formats/folder/side_documents.h"
#include "shardwave/dataio/formats/kaldi/scp_entry.h"
#include "shardwave/dataio/formats/kaldi/segment_line.h"
#include "shardwave/dataio/formats/ljspeech/ljspeech_lines.h"
#include "shardwave/dataio/labels/keyed_lines.h"
#include "shardwave/dataio/labels/path_pattern.h"

namespace shardwave {
namespace {

void read_lines(const ByteSourcePtr& file, void (*take)(std::string_view)) {
  for_each_line(file, [&](std::string_view line, std::uint64_t /*number*/) {
    if (line.empty() || line.find_first_of("\r\n") != std::string_view::npos) __builtin_trap();
    take(line);
  });
}

/// The first line is the pattern, and the rest the path.
void match_path(const std::string& text) {
  const std::size_t end = text.find('\n');
  const PathPattern pattern(text.substr(0, end));
  const auto values = pattern.match(std::string_view(text).substr(end + 1));
  if (values && values->size() != pattern.names().size()) __builtin_trap();
}

/// The lines are the names of audio and of side files, in turn.
void survey_names(const std::string& text) {
  std::array<std::vector<std::string_view>, 2> names;
  std::size_t count = 0;
  for (const std::string_view name : cells_of(text, "\n", 64)) names.at(count++ % 2).push_back(name);
  for (std::vector<std::string_view>& some : names) std::ranges::sort(some);
  for (const bool rows_are_folders : {false, true}) survey_folder(names[0], names[1], rows_are_folders, {});
}

void read_as(std::uint8_t kind, const std::string& text) {
  switch (kind % 7) {
    case 0:
      read_lines(in_memory("wav.scp", text), [](std::string_view line) { read_scp_entry(line, {}); });
      break;
    case 1:
      first_ljspeech_id(in_memory("metadata.csv", text));
      first_id_of_any_table(in_memory("metadata.csv", text));
      find_speaker_cell(in_memory("metadata.csv", text));
      read_lines(in_memory("metadata.csv", text), [](std::string_view line) {
        for (const SpeakerCell speaker : {SpeakerCell::kNone, SpeakerCell::kSecond, SpeakerCell::kThird})
          ljspeech_fields(line, speaker, {});
      });
      break;
    case 2:
      read_side_document(in_memory("a.json", text));
      break;
    case 3:
      read_side_document(in_memory("a.yaml", text));
      break;
    case 4:
      match_path(text);
      break;
    case 5:
      survey_names(text);
      break;
    default:
      read_lines(in_memory("segments", text), [](std::string_view line) {
        if (!std::isfinite(segment_in("a", line, {}).at("start").get<double>())) __builtin_trap();
      });
  }
}

}  // namespace
}  // namespace shardwave

// The first byte chooses the parser.
// NOLINTNEXTLINE(readability-identifier-naming): libFuzzer's entry point.
extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  if (size == 0) return 0;
  try {
    shardwave::read_as(data[0], std::string(reinterpret_cast<const char*>(data) + 1, size - 1));
  } catch (const shardwave::Error&) {
    return 0;
  }
  return 0;
}
