#include "shardwave/dataio/metas/json_scanner.h"

#include <fmt/core.h>
#include <simdjson.h>

#include <string_view>

#include "shardwave/dataio/core/json.h"
#include "shardwave/dataio/core/limits.h"
#include "shardwave/dataio/core/text.h"
#include "shardwave/dataio/metas/json_rows.h"

namespace shardwave {
namespace {

bool is_json_blank(char c) { return c == ' ' || c == '\n' || c == '\t' || c == '\r'; }

bool ends_json_word(char c) {
  return is_json_blank(c) || c == ',' || c == ':' || c == '"' || c == '[' || c == ']' || c == '{' || c == '}';
}

}  // namespace

struct JsonScanner::Output {
  std::string* text = nullptr;
  std::size_t limit = 0;
  bool is_whole = true;

  void add(std::string_view part) {
    is_whole = is_whole && text->size() + part.size() <= limit;
    if (is_whole) text->append(part);
  }
};

JsonScanner::JsonScanner(const ByteSourcePtr& source, const Observer& observer)
    : stream_(source), observer_(observer), syntax_(json_rows({.format = "jsonl"})) {}

bool JsonScanner::has_text() {
  constexpr std::size_t kReadBytes = 256U << 10U;
  while (at_ == text_.size()) {
    bytes_before_ += at_;
    text_.clear();
    at_ = 0;
    if (!stream_.append_to(text_, kReadBytes)) return false;
    observer_.progress({"indexing", "bytes", stream_.source_bytes_read(), stream_.source_bytes()});
  }
  return true;
}

char JsonScanner::peek() {
  for (; has_text(); ++at_) {
    const char c = text_[at_];
    // Files that were joined with cat keep their byte order marks.
    if (!is_json_blank(c) && (c > 0 || kByteOrderMark.find(c) == std::string_view::npos)) return c;
    if (c == '\n') ++line_;
  }
  return 0;
}

bool JsonScanner::has_more(char close, bool is_first) {
  if (is_first) ++at_;
  const char next = peek();
  if (next != close && !is_first && next != ',')
    refuse_syntax(close == ']' ? "a comma or ]" : "a comma or }");
  if (next == close || !is_first) ++at_;
  return next != close;
}

std::string JsonScanner::take_key() {
  if (peek() != '"') refuse_syntax("a name in double quotes");
  std::string key;
  if (!take_value(key, kMaxFileHeaderBytes)) refuse("a key is longer than 1 MiB", "check for an open quote");
  if (peek() != ':') refuse_syntax("a colon");
  ++at_;
  if (key.find('\\') == std::string::npos && simdjson::validate_utf8(key.data(), key.size()))
    return key.substr(1, key.size() - 2);
  try {
    return syntax_->decode(fmt::format("{{{}:0}}", key)).begin().key();
  } catch (const DataError& fault) {
    refuse(fault.finding(), fault.remedy());
  }
}

void JsonScanner::take_string(Output& output) {
  output.add("\"");
  ++at_;
  for (bool is_escaped = false; has_text();) {
    const std::size_t start = at_;
    bool is_closed = false;
    while (at_ < text_.size() && !is_closed) {
      const char c = text_[at_++];
      if (c == '\n') refuse("not valid JSON: a string is not closed", "close it on its line");
      is_closed = c == '"' && !is_escaped;
      is_escaped = c == '\\' && !is_escaped;
    }
    output.add(std::string_view(text_).substr(start, at_ - start));
    if (is_closed) return;
  }
  refuse_syntax("a quote");
}

void JsonScanner::take_word(Output& output) {
  while (has_text() && !ends_json_word(text_[at_])) {
    const std::size_t start = at_;
    while (at_ < text_.size() && !ends_json_word(text_[at_])) ++at_;
    output.add(std::string_view(text_).substr(start, at_ - start));
  }
}

bool JsonScanner::take_value(std::string& text, std::size_t limit) {
  Output output{&text, limit};
  int depth = 0;
  bool follows_word = false;
  for (bool is_first = true; is_first || depth > 0; is_first = false) {
    const char c = peek();
    const bool opens = c == '{' || c == '[';
    const bool is_word = !ends_json_word(c);
    if (c == 0 || (is_first && !opens && !is_word && c != '"')) refuse_syntax("a value");
    if (is_word && follows_word) refuse_syntax("a comma");
    follows_word = is_word;
    if (c == '"') {
      take_string(output);
    } else if (is_word) {
      take_word(output);
    } else {
      depth += static_cast<int>(opens) - static_cast<int>(c == '}' || c == ']');
      if (depth > kMaxNesting)
        refuse(fmt::format("values are nested more than {} deep", kMaxNesting), "flatten them");
      output.add({&text_[at_++], 1});
    }
  }
  return output.is_whole;
}

void JsonScanner::skip_value() {
  std::string nothing;
  take_value(nothing, 0);
}

void JsonScanner::refuse(const std::string& finding, const std::string& remedy) const {
  throw DataError({.file = stream_.name(), .line = line_}, finding, remedy);
}

void JsonScanner::refuse_syntax(const char* expected) {
  if (is_at_end()) {
    refuse("the file ends before its brackets are closed",
           "add the missing bracket or, if the file is cut short, copy it again");
  }
  const std::string_view rest = std::string_view(text_).substr(at_, 40);
  refuse(fmt::format("not valid JSON: {} should come where '{}' does", expected,
                     excerpt(rest.substr(0, rest.find_first_of("\r\n")))),
         "fix the file there");
}

}  // namespace shardwave
