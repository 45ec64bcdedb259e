#include "shardwave/dataio/remote/aws_file.h"

#include <ini.h>

#include <algorithm>
#include <filesystem>
#include <string_view>

#include "shardwave/dataio/core/error.h"
#include "shardwave/dataio/core/text.h"
#include "shardwave/dataio/io/storage.h"
#include "shardwave/dataio/io/text_stream.h"

namespace shardwave {
namespace {

std::string unquoted(std::string_view text) { return std::string(without_quotes(trimmed(text))); }

std::string section_name(std::string_view text) {
  text = trimmed(text);
  const std::size_t blank = text.find_first_of(" \t");
  return blank == std::string_view::npos
             ? std::string(text)
             : std::string(text.substr(0, blank)) + ' ' + unquoted(text.substr(blank));
}

struct Profiles {
  std::string_view rest;
  std::string_view line;
  bool is_cut = false;
  std::map<std::string, AwsSection> sections;
  AwsSection* section = nullptr;
  /// A key without a value, under which the more deeply indented keys belong.
  std::string group;
  std::size_t group_indent = 0;
};

/// Leaves out the indentation, which inih would take to continue a value.
char* give_line(char* buffer, int size, void* profiles) noexcept {
  Profiles& file = *static_cast<Profiles*>(profiles);
  if (file.rest.empty()) return nullptr;
  file.line = file.rest.substr(0, file.rest.find_first_of("\r\n"));
  const std::size_t break_bytes = file.rest.substr(file.line.size()).starts_with("\r\n") ? 2 : 1;
  file.rest.remove_prefix(std::min(file.rest.size(), file.line.size() + break_bytes));
  const std::string_view text = trimmed(file.line);
  // inih reports no empty section, and only 49 bytes of a name.
  if (text.starts_with('[')) {
    file.section = &file.sections[section_name(text.substr(1, text.find(']') - 1))];
    file.group.clear();
  }
  const std::size_t copied = text.copy(buffer, static_cast<std::size_t>(size) - 2);
  buffer[copied] = '\0';
  file.is_cut = copied < text.size();
  return buffer;
}

int take_value(void* profiles, const char* /*section*/, const char* name, const char* parsed) noexcept {
  Profiles& file = *static_cast<Profiles*>(profiles);
  const std::string key = lower_case(name);
  if (file.section == nullptr || key.empty()) return 0;
  // A session token is longer than inih's lines, and a command's quotes and comments are for the shell.
  const std::string_view whole = trimmed(file.line.substr(file.line.find_first_of("=:") + 1));
  std::string_view text = file.is_cut ? whole : parsed;
  text = text.substr(0, std::min(text.find(" #"), text.find("\t#")));
  const std::string value = key == "credential_process" ? std::string(whole) : unquoted(text);
  const std::size_t indent = file.line.find_first_not_of(" \t");
  if (!file.group.empty() && indent > file.group_indent) {
    (*file.section)[file.group + '.' + key] = value;
    return 1;
  }
  (*file.section)[key] = value;
  file.group = value.empty() ? key : "";
  file.group_indent = indent;
  return 1;
}

}  // namespace

std::map<std::string, AwsSection> read_aws_file(const std::string& path) {
  // /dev/null is the usual way to name none.
  if (std::error_code absent; !std::filesystem::is_regular_file(path, absent)) return {};
  const std::string text = read_small_text(local_store().open_file(path));
  Profiles file{.rest = text};
  if (const int line = ini_parse_stream(give_line, &file, take_value, &file); line != 0) {
    throw UsageError({.file = path, .line = line}, "is neither a [profile] nor a key = value below one",
                     "fix the line, or start it with #");
  }
  return std::move(file.sections);
}

}  // namespace shardwave
