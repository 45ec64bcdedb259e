#include "shardwave/dataio/metas/json_rows.h"

#include <fmt/core.h>
#include <simdjson.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>
#include <new>
#include <optional>
#include <unordered_map>

#include "shardwave/dataio/core/json.h"
#include "shardwave/dataio/core/limits.h"
#include "shardwave/dataio/core/parse_whole.h"
#include "shardwave/dataio/core/text.h"

namespace shardwave {
namespace {

namespace ondemand = simdjson::ondemand;

[[noreturn]] void throw_not_an_object(std::string_view text) {
  throw DataError(
      {}, fmt::format("'{}' is not a JSON object", excerpt(text.substr(0, text.find_first_of("\r\n")))),
      R"(write each row like {"audio_filepath": "a.wav"})");
}

[[noreturn, gnu::noinline]] void throw_too_deep() {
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
  if (code == simdjson::STRING_ERROR) cause = "a backslash starts no valid escape";
  if (code == simdjson::NUMBER_ERROR) cause = "a number is malformed";
  if (text.starts_with('{') && !text.ends_with('}')) cause = "it does not end in }";
  if (text.starts_with("{'")) cause = "strings need double quotes";
  if (code == simdjson::UNCLOSED_STRING) cause = "a string is not closed";
  if (code == simdjson::UNESCAPED_CHARS) cause = "a string holds a raw tab, line break or control character";
  throw DataError({}, fmt::format("not valid JSON: {}", cause), "fix or remove the row");
}

/// Turns each lone surrogate of the string whose content starts at `at` into U+FFFD.
[[gnu::noinline]] void mend_surrogates(char* at) {
  const auto half = [](const char* escape) {
    const bool is_unit = escape[0] == '\\' && escape[1] == 'u';
    return is_unit ? parse_whole<unsigned>({escape + 2, 4}, 16).value_or(0) & 0xFC00U : 0;
  };
  for (; *at != '"'; at += *at == '\\' ? 2 : 1) {
    if (half(at) == 0xD800 && half(at + 6) == 0xDC00) {
      at += 6;
    } else if (half(at) == 0xD800 || half(at) == 0xDC00) {
      std::copy_n("fffd", 4, at + 2);
    }
  }
}

/// What simdjson takes for no number: NaN, an infinity, or one with a huge exponent.
[[gnu::noinline]] double extreme_number(std::string_view word) {
  if (word == "NaN" || word == "Infinity" || word == "-Infinity") return parse_number(word).value();
  if (word.find_first_of("-0123456789") != 0) throw simdjson::simdjson_error(simdjson::TAPE_ERROR);
  try {
    double number = 0;
    if (std::from_chars(word.begin(), word.end(), number).ptr == word.end())
      return Json::parse(word).get<double>();
  } catch (const Json::exception& fault) {
    constexpr int kOverflow = 406;
    if (fault.id == kOverflow) return word[0] == '-' ? -HUGE_VAL : HUGE_VAL;
  }
  throw simdjson::simdjson_error(simdjson::NUMBER_ERROR);
}

double float_in(ondemand::value value) {
  const std::string_view word = value.raw_json_token();
  double number = 0;
  // simdjson 3.0 gets a number of over 19 digits wrong, both here and in get_number().
  const bool is_read =
      value.get(number) == simdjson::SUCCESS &&
      (word.size() <= 20 || std::from_chars(word.begin(), word.end(), number).ec == std::errc());
  return is_read ? number : extreme_number(trimmed(word));
}

/// Reads JSON as Python writes it, with NaN, Infinity, numbers of any size and lone surrogates. simdjson's
/// On-Demand parser hands such values over, where its DOM would refuse the row. It checks only what is read,
/// so a check reads every value. Faults of syntax are thrown as simdjson_error.
class RowParser {
 public:
  /// The rows are parsed as one array, which takes half as long as parsing each alone.
  template <class Take>
  void for_each_row(std::span<const RowText> rows, bool any_value, const Take& take) {
    constexpr std::string_view kEnd = "0]";
    text_ = "[";
    for (const RowText& row : rows) text_.append(row.text) += ',';
    text_.append(kEnd).append(simdjson::SIMDJSON_PADDING, ' ');
    ondemand::document document =
        parser_.iterate(text_.data(), text_.size() - simdjson::SIMDJSON_PADDING, text_.size());
    const char* start = &text_[1];
    for (ondemand::value value : document.get_array()) {
      // A row is one value and no more if the next value starts where the next row does.
      if (value.raw_json_token().data() != start) break;
      if (rows.empty()) return;
      if (!any_value && *start != '{') break;
      take(value);
      start += rows.front().text.size() + 1;
      rows = rows.subspan(1);
    }
    throw simdjson::simdjson_error(simdjson::TAPE_ERROR);
  }

  /// `depth` counts the brackets around a value. Anything but an object is one field.
  template <class Take>
  void for_each_field(ondemand::value value, int depth, const Take& take) {
    if (first_of(value) != '{') return take(value_field_, value, depth);
    for (ondemand::field field : value.get_object()) {
      const auto unescape = [&] { return ondemand::field(field).unescaped_key(); };
      take(text_at(field.key().raw(), unescape), field.value(), depth + 1);
    }
  }

  /// Gives `take` a string, number, boolean or null. Returns false for an object or an array.
  template <class Take>
  bool read_scalar(ondemand::value value, int depth, const Take& take) {
    if (depth > kMaxNesting) throw_too_deep();
    const char first = first_of(value);
    if (first == '{' || first == '[') return false;
    if (first == '"') {
      take(text_at(value.raw_json_token().data() + 1, [&] { return value.get_string(); }));
    } else if (first == 't' || first == 'f') {
      take(value.get_bool().value());
    } else if (first == 'n' && value.is_null()) {
      take(nullptr);
    } else if (std::uint64_t whole = 0; value.get(whole) == simdjson::SUCCESS) {
      take(whole);
    } else if (std::int64_t negative = 0; value.get(negative) == simdjson::SUCCESS) {
      take(negative);
    } else {
      take(float_in(value));
    }
    return true;
  }

  /// Of an object or an array. Without flattening, this and add_row() take half as long again.
  [[gnu::flatten, gnu::noinline]] void check_parts(ondemand::value value, int depth) {
    const auto check = [&](std::string_view /*name*/, ondemand::value part, int deeper) {
      if (!read_scalar(part, deeper, [](auto) {})) check_parts(part, deeper);
    };
    if (first_of(value) == '{') {
      for_each_field(value, depth, check);
    } else {
      for (const ondemand::value element : value.get_array()) check({}, element, depth + 1);
    }
  }

  [[gnu::flatten]] void add_row(ondemand::value row, FieldTally& tally) {
    for_each_field(row, 0, [&](std::string_view name, ondemand::value value, int depth) {
      FieldNotes* notes = tally.add(name, first_of(value) != 'n');
      const auto note = [&](auto scalar) {
        if (notes != nullptr) note_value(scalar, tally.row(), *notes);
      };
      if (read_scalar(value, depth, note)) return;
      check_parts(value, depth);
      if (notes != nullptr) notes->set_odd(tally.row());
    });
  }

  Json to_value(ondemand::value value, int depth) {
    if (std::optional<Json> scalar; read_scalar(value, depth, [&](auto read) { scalar.emplace(read); }))
      return std::move(*scalar);
    if (first_of(value) == '{') return to_object(value, depth);
    Json::array_t result;
    for (const ondemand::value element : value.get_array()) result.push_back(to_value(element, depth + 1));
    return result;
  }

  Json to_object(ondemand::value object, int depth) {
    // Json searches its keys one by one, which would take quadratic time for a huge object.
    constexpr std::size_t kFewKeys = 32;
    const std::size_t size = first_of(object) == '{' ? object.count_fields().value() : 1;
    std::unordered_map<std::string_view, std::size_t> positions;
    Json::object_t result;
    result.reserve(size);
    for_each_field(object, depth, [&](std::string_view name, ondemand::value value, int deeper) {
      if (size <= kFewKeys) {
        result[std::string(name)] = to_value(value, deeper);
      } else if (const auto [known, is_new] = positions.try_emplace(name, result.size()); is_new) {
        result.emplace_back(name, to_value(value, deeper));
      } else {
        std::next(result.begin(), static_cast<std::ptrdiff_t>(known->second))->second =
            to_value(value, deeper);
      }
    });
    return result;
  }

 private:
  static char first_of(ondemand::value value) { return *value.raw_json_token().data(); }

  template <class Unescape>
  std::string_view text_at(const char* start, const Unescape& unescape) {
    if (std::string_view text; unescape().get(text) == simdjson::SUCCESS) return text;
    mend_surrogates(text_.data() + (start - text_.data()));
    return unescape();
  }

  template <class Scalar>
  static void note_value(Scalar value, std::size_t row, FieldNotes& notes) {
    if constexpr (std::is_same_v<Scalar, std::string_view>) {
      notes.set_text(row, value);
    } else if constexpr (std::is_null_pointer_v<Scalar>) {
      notes.set_null(row);
    } else if (std::is_same_v<Scalar, bool> || !std::isfinite(value)) {
      notes.set_odd(row);
    } else {
      notes.set_number(row, static_cast<double>(value));
    }
  }

  ondemand::parser parser_;
  std::string text_;
  /// With the constant itself, GCC sees reads beyond its end in FieldTally::add.
  std::string value_field_{kValueField};
};

thread_local RowParser row_parser;  // NOLINT(bugprone-throwing-static-initialization): its key is short.

class JsonRows : public RowSyntax {
 public:
  explicit JsonRows(const Dialect& dialect) : newline_(dialect.newline), any_values_(dialect.any_values) {}

  void check(std::span<const RowText> rows, FieldTally& tally) const final {
    parse(rows, [&](ondemand::value row) {
      tally.start_row();
      row_parser.add_row(row, tally);
    });
  }

  Json decode(std::string_view text) const final {
    Json result;
    parse(row_in(text), [&](ondemand::value row) { result = row_parser.to_object(row, 0); });
    return result;
  }

  Json pick(std::string_view text, std::span<const std::string> names) const final {
    Json::array_t values(names.size());
    parse(row_in(text), [&](ondemand::value row) {
      row_parser.for_each_field(row, 0, [&](std::string_view name, ondemand::value value, int depth) {
        const Json* taken = nullptr;  // A value can be read only once.
        for (std::size_t i = 0; i < names.size(); ++i) {
          if (names[i] != name) continue;
          values[i] = taken != nullptr ? *taken : row_parser.to_value(value, depth);
          taken = &values[i];
        }
      });
    });
    return values;
  }

 protected:
  char newline() const { return newline_; }

 private:
  template <class Take>
  void parse(std::span<const RowText> rows, const Take& take) const {
    try {
      row_parser.for_each_row(rows, any_values_, take);
    } catch (const simdjson::simdjson_error& fault) {
      throw_fault(fault.error(), rows.front().text, any_values_);
    }
  }

  /// No brace lies between rows.
  std::array<RowText, 1> row_in(std::string_view text) const {
    return {RowText{trimmed(text.substr(0, any_values_ ? text.find(newline_) : text.rfind('}') + 1))}};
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
