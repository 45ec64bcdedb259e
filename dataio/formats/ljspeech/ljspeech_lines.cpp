#include "shardwave/dataio/formats/ljspeech/ljspeech_lines.h"

#include <fmt/core.h>

#include <algorithm>
#include <cctype>
#include <unordered_set>
#include <vector>

#include "shardwave/dataio/core/checksum.h"
#include "shardwave/dataio/core/json.h"
#include "shardwave/dataio/core/text.h"
#include "shardwave/dataio/io/text_stream.h"
#include "shardwave/dataio/labels/keyed_lines.h"
#include "shardwave/dataio/table/fields.h"

namespace shardwave {
namespace {

std::string head_of_table(const ByteSourcePtr& file) {
  std::string head;
  try {
    TextStream(file).append_to(head, 4096);
  } catch (const DataError&) {
    return "";
  }
  return std::string(trimmed(head));
}

std::optional<std::string> id_before(std::string_view separators, std::string_view head) {
  const std::size_t end = head.find_first_of("|,;\t\r\n\"{");
  if (end == std::string_view::npos || separators.find(head[end]) == std::string_view::npos)
    return std::nullopt;
  const std::string_view id = trimmed(head.substr(0, end));
  return id.empty() || is_usual_name(id) ? std::nullopt : std::optional(std::string(id));
}

/// A number, or a sentence of Chinese, becomes many words when it is normalized. This does not.
bool is_one_latin_word(std::string_view cell) {
  return std::ranges::all_of(cell, [](unsigned char letter) { return letter > ' ' && letter < 0x80; }) &&
         std::ranges::any_of(cell, [](unsigned char letter) { return std::isalpha(letter) != 0; });
}

}  // namespace

std::optional<std::string> first_ljspeech_id(const ByteSourcePtr& file) {
  return id_before("|", head_of_table(file));
}

std::optional<std::string> first_id_of_any_table(const ByteSourcePtr& file) {
  const std::string head = head_of_table(file);
  return id_before("|,;\t\"", std::string_view(head).substr(head.starts_with('"') ? 1 : 0));
}

void throw_resaved_ljspeech(const std::string& file) {
  throw DataError({.file = file, .line = 1},
                  "has no header, as in LJSpeech, but its cells are in quotes or are not divided by |",
                  fmt::format("save it as id|text|normalized text, or put a header above it, such as {}",
                              "id,text,normalized_text, and name its folder as the source"));
}

SpeakerCell find_speaker_cell(const ByteSourcePtr& file) {
  std::unordered_set<std::uint64_t> seconds;
  std::unordered_set<std::uint64_t> thirds;
  std::uint64_t sentences = 0;
  bool seconds_are_words = true;
  bool thirds_are_numbers = true;
  std::uint64_t lines = 0;
  for_each_line(file, [&](std::string_view line, std::uint64_t /*number*/) {
    const std::vector<std::string_view> cells = cells_of(line, "|", 4);
    if (cells.size() < 3 || cells[1].empty() || cells[2].empty()) return;
    ++lines;
    seconds.insert(checksum(cells[1]));
    thirds.insert(checksum(cells[2]));
    sentences += std::ranges::count(cells[2], ' ') >= 2 ? 1 : 0;
    seconds_are_words = seconds_are_words && is_one_latin_word(cells[1]);
    thirds_are_numbers =
        thirds_are_numbers && cells[2].find_first_not_of("0123456789") == std::string_view::npos;
  });
  if (lines == 0) return SpeakerCell::kNone;
  // One text is normalized in one way, while a speaker says many things.
  if (2 * seconds.size() <= thirds.size() || (seconds_are_words && 2 * sentences > lines))
    return SpeakerCell::kSecond;
  return thirds_are_numbers && 2 * thirds.size() <= seconds.size() ? SpeakerCell::kThird : SpeakerCell::kNone;
}

Json ljspeech_fields(std::string_view line, SpeakerCell speaker, const Place& place) {
  const std::vector<std::string_view> cells = cells_of(line, "|", 4);
  if (cells.size() == 1 || cells[0].empty() || (cells.size() == 4 && !cells[3].empty())) {
    throw DataError(place, "is neither id|text nor id|text|normalized text",
                    fmt::format("fix the line, or name this file as the source and its columns with {}",
                                option("header")));
  }
  Json fields{{"id", clip_name_of(cells[0])}, {"text", cells[1]}};
  if (speaker == SpeakerCell::kSecond && cells.size() > 2) {
    fields["text"] = cells[2];
    fields["speaker"] = cells[1];
  } else if (speaker == SpeakerCell::kThird && cells.size() > 2) {
    fields["speaker"] = cells[2];
  } else if (cells.size() > 2 && !cells[2].empty()) {
    fields["normalized_text"] = cells[2];
    if (cells[1].empty()) fields["text"] = cells[2];
  }
  return fields;
}

}  // namespace shardwave
