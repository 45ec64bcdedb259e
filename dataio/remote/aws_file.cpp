#include "shardwave/dataio/remote/aws_file.h"

#include <algorithm>
#include <filesystem>
#include <string_view>

#include "shardwave/dataio/core/error.h"
#include "shardwave/dataio/core/text.h"
#include "shardwave/dataio/io/text_stream.h"

namespace shardwave {
namespace {

/// Within a value, a comment starts only after a blank.
std::string_view without_comment(std::string_view line) {
  for (std::size_t at = line.find_first_of("#;"); at != std::string_view::npos;
       at = line.find_first_of("#;", at + 1)) {
    if (at == 0 || line[at - 1] == ' ' || line[at - 1] == '\t' || line[at - 1] == ']')
      return line.substr(0, at);
  }
  return line;
}

std::string unquoted(std::string_view text) {
  text = trimmed(text);
  const bool is_quoted = text.size() > 1 && (text[0] == '"' || text[0] == '\'') && text.back() == text[0];
  return std::string(is_quoted ? text.substr(1, text.size() - 2) : text);
}

std::string section_name(std::string_view text) {
  text = trimmed(text);
  const std::size_t blank = text.find_first_of(" \t");
  return blank == std::string_view::npos
             ? std::string(text)
             : std::string(text.substr(0, blank)) + ' ' + unquoted(text.substr(blank));
}

class Parser {
 public:
  /// False for a line that means nothing.
  bool add(std::string_view whole) {
    const std::string_view line = trimmed(without_comment(whole));
    if (line.empty()) return true;
    if (line.starts_with('[') && line.ends_with(']')) {
      section_ = &sections[section_name(line.substr(1, line.size() - 2))];
      group_.clear();
      return true;
    }
    const std::size_t sign = line.find_first_of("=:");
    if (section_ == nullptr || sign == std::string_view::npos || sign == 0) return false;
    const std::string key = lower_case(trimmed(line.substr(0, sign)));
    // A command's quotes are for the shell.
    const std::string value = key == "credential_process"
                                  ? std::string(trimmed(trimmed(whole).substr(sign + 1)))
                                  : unquoted(line.substr(sign + 1));
    const std::size_t indent = whole.find_first_not_of(" \t");
    if (!group_.empty() && indent > group_indent_) {
      (*section_)[group_ + '.' + key] = value;
      return true;
    }
    (*section_)[key] = value;
    group_ = value.empty() ? key : "";
    group_indent_ = indent;
    return true;
  }

  std::map<std::string, AwsSection> sections;

 private:
  AwsSection* section_ = nullptr;
  std::string group_;
  std::size_t group_indent_ = 0;
};

}  // namespace

std::map<std::string, AwsSection> read_aws_file(const std::string& path) {
  // /dev/null is the usual way to name none.
  if (std::error_code absent; !std::filesystem::is_regular_file(path, absent)) return {};
  const std::string text = read_text_file(path);
  Parser parser;
  std::uint64_t line = 1;
  for (std::string_view rest = text; !rest.empty(); ++line) {
    const std::size_t end = std::min(rest.find_first_of("\r\n"), rest.size());
    if (!parser.add(rest.substr(0, end))) {
      throw UsageError({.file = path, .line = line}, "is neither a [profile] nor a key = value below one",
                       "fix the line, or start it with #");
    }
    rest.remove_prefix(std::min(rest.size(), end + (rest.substr(end).starts_with("\r\n") ? 2 : 1)));
  }
  return std::move(parser.sections);
}

}  // namespace shardwave
