#include "shardwave/dataio/metas/json_rows.h"

#include <fmt/core.h>
#include <simdjson.h>

#include <algorithm>
#include <new>
#include <unordered_map>

#include "shardwave/dataio/core/json.h"
#include "shardwave/dataio/core/limits.h"
#include "shardwave/dataio/core/text.h"
#include "shardwave/dataio/metas/python_json.h"

namespace shardwave {
namespace {

namespace dom = simdjson::dom;
static_assert(kRowPadding >= simdjson::SIMDJSON_PADDING);

[[noreturn]] void throw_not_an_object(std::string_view text) {
  throw DataError(
      {}, fmt::format("'{}' is not a JSON object", excerpt(text.substr(0, text.find_first_of("\r\n")))),
      R"(write each row like {"audio_filepath": "a.wav"})");
}

[[noreturn]] void throw_too_deep() {
  throw DataError({}, fmt::format("values are nested more than {} deep", kMaxNesting), "flatten them");
}

[[noreturn]] void throw_fault(simdjson::error_code code, std::string_view text, bool any_value = false) {
  if (code == simdjson::MEMALLOC) throw std::bad_alloc();
  if (code == simdjson::DEPTH_ERROR) throw_too_deep();
  if (code == simdjson::UTF8_ERROR) {
    throw DataError({}, "the text is not UTF-8 (Windows-1252, perhaps)", "save the file as UTF-8");
  }
  if (!any_value && !text.starts_with('{')) throw_not_an_object(text);
  const char* cause = "a comma, colon, bracket or value is wrong";
  if (text.starts_with('{') && !text.ends_with('}')) cause = "it does not end in }";
  if (text.starts_with("{'")) cause = "strings need double quotes";
  if (code == simdjson::UNCLOSED_STRING) cause = "a string is not closed";
  if (code == simdjson::STRING_ERROR) cause = "a backslash starts no valid escape";
  if (code == simdjson::UNESCAPED_CHARS) cause = "a string holds a raw tab, line break or control character";
  if (code == simdjson::NUMBER_ERROR) cause = "a number is malformed";
  throw DataError({}, fmt::format("not valid JSON: {}", cause), "fix or remove the row");
}

dom::parser make_parser() {
  dom::parser parser;
  if (parser.allocate(4096, kMaxNesting + 1) != simdjson::SUCCESS) throw std::bad_alloc();
  return parser;
}

/// One row. It is valid until this thread parses another.
class ParsedRow {
 public:
  ParsedRow(std::string_view text, bool any_value) {
    thread_local dom::parser parser = make_parser();
    simdjson::error_code code =
        parser.parse(text.data(), text.size(), /*realloc_if_needed=*/false).get(root_);
    if (code != simdjson::SUCCESS) {
      tagged_ = true;
      code = parser.parse(tag_python_json(text)).get(root_);
    }
    if (code != simdjson::SUCCESS) throw_fault(code, text, any_value);
    if (!any_value && !root_.is_object()) throw_not_an_object(text);
  }

  /// A row that needed no tags.
  explicit ParsedRow(dom::element root) : root_(root) {}

  template <class Take>
  void for_each_field(const Take& take) const {
    dom::object object;
    if (root_.get(object) != simdjson::SUCCESS) {
      take(kValueField, root_);
      return;
    }
    for (const auto [key, value] : object) take(untagged(key), value);
  }

  void add_to(FieldTally& tally) const {
    for_each_field([&](std::string_view name, dom::element value) __attribute__((always_inline)) {
      if (FieldNotes* notes = tally.add(name, !value.is_null())) note(value, tally.row(), *notes);
    });
  }

  Json to_row() const {
    return root_.is_object() ? to_value(root_) : Json::object({{kValueField, to_value(root_)}});
  }

  std::string_view untagged(std::string_view text) const { return text.substr(tagged_ ? 1 : 0); }

  Json to_object(dom::object object) const {
    // Json searches its keys one by one, which would take quadratic time for a huge object.
    constexpr std::size_t kFewKeys = 32;
    const bool few = object.size() <= kFewKeys;
    std::unordered_map<std::string_view, std::size_t> positions;
    Json::object_t result;
    result.reserve(object.size());
    for (const auto [key, value] : object) {
      std::string name(untagged(key));
      if (few) {
        result[name] = to_value(value);
      } else if (const auto [known, is_new] = positions.try_emplace(key, result.size()); is_new) {
        result.emplace_back(std::move(name), to_value(value));
      } else {
        std::next(result.begin(), static_cast<std::ptrdiff_t>(known->second))->second = to_value(value);
      }
    }
    return result;
  }

  Json to_value(dom::element value) const {
    switch (value.type()) {
      case dom::element_type::OBJECT:
        return to_object(value.get_object().value_unsafe());
      case dom::element_type::ARRAY: {
        const dom::array elements = value.get_array().value_unsafe();
        Json::array_t result;
        for (const dom::element element : elements) result.push_back(to_value(element));
        return result;
      }
      case dom::element_type::STRING: {
        const std::string_view text = value.get_string().value_unsafe();
        if (tagged_ && text.front() == kNumberTag) return untagged_number(untagged(text));
        return untagged(text);
      }
      case dom::element_type::INT64:
      case dom::element_type::UINT64:
        if (value.is_uint64()) return value.get_uint64().value_unsafe();
        return value.get_int64().value_unsafe();
      case dom::element_type::DOUBLE:
        return value.get_double().value_unsafe();
      case dom::element_type::BOOL:
        return value.get_bool().value_unsafe();
      default:
        return nullptr;
    }
  }

 private:
  void note(dom::element value, std::size_t row, FieldNotes& notes) const {
    if (value.is_number()) {
      notes.set_number(row, value.get_double().value_unsafe());
    } else if (value.is_null()) {
      notes.set_null(row);
    } else if (std::string_view text;
               value.get(text) == simdjson::SUCCESS && !(tagged_ && text.front() == kNumberTag)) {
      notes.set_text(row, untagged(text));
    } else {
      notes.set_odd(row);
    }
  }

  dom::element root_;
  bool tagged_ = false;
};

class JsonRows : public RowSyntax {
 public:
  explicit JsonRows(const Dialect& dialect) : newline_(dialect.newline), any_values_(dialect.any_values) {}

  void check(std::string_view row, FieldTally& tally) const final {
    ParsedRow(row, any_values_).add_to(tally);
  }

  Json decode(std::string_view text) const final { return ParsedRow(row_in(text), any_values_).to_row(); }

  Json pick(std::string_view text, std::span<const std::string> names) const final {
    const ParsedRow parsed(row_in(text), any_values_);
    Json::array_t values(names.size());
    parsed.for_each_field([&](std::string_view name, dom::element value) {
      for (std::size_t i = 0; i < names.size(); ++i) {
        if (names[i] == name) values[i] = parsed.to_value(value);
      }
    });
    return values;
  }

 protected:
  char newline() const { return newline_; }

 private:
  /// No brace lies between rows.
  std::string_view row_in(std::string_view text) const {
    return text.substr(0, any_values_ ? text.find(newline_) : text.rfind('}') + 1);
  }

  char newline_;
  bool any_values_;
};

class JsonLines final : public JsonRows {
 public:
  using JsonRows::JsonRows;

  std::optional<RowText> next_row(RowCursor& cursor) const override {
    while (!cursor.rest.empty()) {
      const std::size_t end = cursor.rest.find(newline());
      if (end == std::string_view::npos && !cursor.is_last) break;
      RowText row{cursor.rest.substr(0, end), cursor.line++};
      cursor.rest.remove_prefix(std::min(row.text.size() + 1, cursor.rest.size()));
      if (row.text.starts_with('{') && row.text.ends_with('}')) return row;
      // Files that were joined with cat keep their marks.
      if (row.text.starts_with(kByteOrderMark)) row.text.remove_prefix(kByteOrderMark.size());
      row.text = trimmed(row.text);
      if (!row.text.empty()) return row;
    }
    return std::nullopt;
  }

  /// The same as the base's, but here next_row() is no call.
  [[gnu::flatten]] void take_rows(RowCursor& cursor, std::vector<RowText>& rows) const override {
    while (const std::optional<RowText> row = next_row(cursor)) rows.emplace_back() = {row->text, row->line};
  }

  /// simdjson finds the structure of a long text in half the time that it needs for the lines one by one.
  bool check_together(std::span<const RowText> rows, FieldTally& tally) const override {
    constexpr std::size_t kMaxBytes = 2U << 20U;
    const char* const start = rows.front().text.data();
    const auto length = static_cast<std::size_t>(rows.back().text.end() - start);
    if (length > kMaxBytes) return false;
    thread_local dom::parser parser = make_parser();
    dom::document_stream documents;
    if (parser.parse_many(start, length, kMaxBytes).get(documents) != simdjson::SUCCESS) return false;
    // A row is one object and no more if the next object starts where the next row does.
    auto document = documents.begin();
    for (const RowText& row : rows) {
      dom::element object;
      if (!(document != documents.end()) || (*document).get(object) != simdjson::SUCCESS ||
          !object.is_object() || start + document.current_index() != row.text.data()) {
        return false;
      }
      tally.start_row();
      if (&row == &rows.back()) break;
      ParsedRow(object).add_to(tally);
      ++document;
    }
    check(rows.back().text, tally);
    return true;
  }
};

/// Objects that may take several lines each, in an array or, as jq prints them, one after another.
class JsonObjects : public JsonRows {
 public:
  using JsonRows::JsonRows;

  std::optional<RowText> next_row(RowCursor& cursor) const override {
    for (; !cursor.rest.empty(); cursor.rest.remove_prefix(1)) {
      const char c = cursor.rest.front();
      if (c == '{') return take_object(cursor);
      if (c == newline()) {
        ++cursor.line;
      } else if (c == '[' && cursor.depth == 0) {
        cursor.depth = 1;
      } else if (c == ']' && cursor.depth == 1) {
        cursor.depth = 0;
      } else if (c != ',' && c != ' ' && c != '\t' && c != '\r' && c != '\n') {
        throw_not_an_object(cursor.rest);
      }
    }
    if (cursor.is_last && cursor.depth > 0) throw_cut_short("its array");
    return std::nullopt;
  }

 private:
  [[noreturn]] static void throw_cut_short(const char* what) {
    throw DataError({}, fmt::format("the file ends before {} is closed", what),
                    "add the missing bracket or, if the file is cut short, copy it again");
  }

  std::optional<RowText> take_object(RowCursor& cursor) const {
    const std::string_view text = cursor.rest;
    std::uint64_t breaks = 0;
    int depth = 0;
    for (std::size_t at = 0; at < text.size(); ++at) {
      const char c = text[at];
      if (c == '"') {
        at = closing_quote(text, at + 1);
      } else if (c == newline()) {
        ++breaks;
      } else if (c == '{' && ++depth > kMaxNesting) {
        throw_too_deep();
      } else if (c == '}' && --depth == 0) {
        cursor.rest.remove_prefix(at + 1);
        return RowText{text.substr(0, at + 1), std::exchange(cursor.line, cursor.line + breaks)};
      }
    }
    if (cursor.is_last) throw_cut_short("this object");
    return std::nullopt;
  }

  static std::size_t closing_quote(std::string_view text, std::size_t at) {
    for (; at < text.size() && text[at] != '"'; at += text[at] == '\\' ? 2 : 1) {
      if (text[at] == '\n') throw_fault(simdjson::UNCLOSED_STRING, text);
    }
    return at;
  }
};

}  // namespace

std::unique_ptr<RowSyntax> json_rows(const Dialect& dialect) {
  if (dialect.format == "jsonl") return std::make_unique<JsonLines>(dialect);
  return std::make_unique<JsonObjects>(dialect);
}

}  // namespace shardwave
