#include "shardwave/dataio/formats/ljspeech/ljspeech_lines.h"

#include <fmt/core.h>

#include <vector>

#include "shardwave/dataio/core/json.h"
#include "shardwave/dataio/core/text.h"
#include "shardwave/dataio/io/text_stream.h"
#include "shardwave/dataio/labels/keyed_lines.h"
#include "shardwave/dataio/table/fields.h"

namespace shardwave {

std::optional<std::string> first_ljspeech_id(const ByteSourcePtr& file) {
  std::string head;
  try {
    TextStream(file).append_to(head, 4096);
  } catch (const DataError&) {
    return std::nullopt;
  }
  const std::string_view start = trimmed(head);
  const std::size_t bar = start.find_first_of("|,;\t\r\n\"{");
  if (bar == std::string_view::npos || start[bar] != '|') return std::nullopt;
  const std::string_view id = trimmed(start.substr(0, bar));
  return id.empty() || is_usual_name(id) ? std::nullopt : std::optional(std::string(id));
}

Json ljspeech_fields(std::string_view line, const Place& place) {
  const std::vector<std::string_view> cells = cells_of(line, "|", 4);
  if (cells.size() == 1 || cells[0].empty() || (cells.size() == 4 && !cells[3].empty())) {
    throw DataError(
        place, "is neither id|text nor id|text|normalized text",
        fmt::format("fix the line, or name this file as the source and its cells with {}", option("header")));
  }
  Json fields{{"id", clip_name_of(cells[0])}, {"text", cells[1]}};
  if (cells.size() > 2 && !cells[2].empty()) {
    fields["normalized_text"] = cells[2];
    if (cells[1].empty()) fields["text"] = cells[2];
  }
  return fields;
}

}  // namespace shardwave
