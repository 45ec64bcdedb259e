#include "shardwave/dataio/labels/keyed_lines.h"

#include <fmt/core.h>
#include <simdjson.h>

#include <string>

#include "shardwave/dataio/core/error.h"
#include "shardwave/dataio/core/limits.h"
#include "shardwave/dataio/core/text.h"
#include "shardwave/dataio/io/text_stream.h"
#include "shardwave/dataio/metas/row_syntax.h"
#include "shardwave/dataio/table/file_names.h"

namespace shardwave {
namespace {

std::string_view checked_line(std::string_view line, const std::string& file, std::uint64_t number) {
  const auto refuse = [&](const char* finding, const char* remedy) {
    throw DataError({.file = file, .line = number}, finding, remedy);
  };
  if (line.find('\0') != std::string_view::npos) refuse("is not text", "save the file as UTF-8");
  if (!simdjson::validate_utf8(line)) refuse("is not valid UTF-8", "save the file as UTF-8");
  if (number == 1 && line.starts_with("version https://git-lfs"))
    refuse("is a Git LFS pointer", "fetch the data with `git lfs pull`");
  if (line.starts_with(kByteOrderMark)) line.remove_prefix(kByteOrderMark.size());
  return trimmed(line);
}

}  // namespace

void for_each_line(const ByteSourcePtr& file,
                   const std::function<void(std::string_view line, std::uint64_t number)>& take) {
  TextStream stream(file);
  std::string text;
  std::uint64_t number = 1;
  char previous = 0;
  const auto hand_over = [&](std::string_view raw) {
    if (const std::string_view line = checked_line(raw, file->name(), number); !line.empty())
      take(line, number);
    ++number;
  };
  for (std::size_t at = 0; stream.append_to(text, 1U << 18U); at = text.size()) {
    std::size_t start = 0;
    for (; at < text.size(); previous = text[at++]) {
      if (text[at] != '\n' && text[at] != '\r') continue;
      if (text[at] == '\r' || previous != '\r') hand_over(std::string_view(text).substr(start, at - start));
      start = at + 1;
    }
    text.erase(0, start);
    if (text.size() > kMaxLineBytes) {
      throw DataError({.file = file->name(), .line = number},
                      fmt::format("is longer than the limit of {} MiB", kMaxLineBytes >> 20U),
                      "check that it is the right file");
    }
  }
  hand_over(text);
}

std::vector<std::string_view> cells_of(std::string_view line, std::string_view separators, std::size_t most) {
  const bool joins_blanks = separators.find(' ') != std::string_view::npos;
  std::vector<std::string_view> cells;
  while (true) {
    if (joins_blanks) line = trimmed(line);
    const std::size_t end = cells.size() + 1 < most ? line.find_first_of(separators) : std::string_view::npos;
    cells.push_back(trimmed(line.substr(0, end)));
    if (end == std::string_view::npos) return cells;
    line.remove_prefix(end + 1);
  }
}

std::string_view clip_name_of(std::string_view path) {
  path.remove_prefix(path.find_last_of("/\\") + 1);
  return has_audio_suffix(path) ? path.substr(0, path.rfind('.')) : path;
}

}  // namespace shardwave
