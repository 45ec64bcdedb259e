#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace shardwave {

/// The field that a line's value is in, if that is not an object.
inline constexpr std::string_view kValueField = "value";

/// What a line of jsonl may hold.
enum class Lines : std::uint8_t { kObjects, kAnyValues };

/// What the start of a metas file tells about all of it.
struct Dialect {
  /// "jsonl", "json" (an array, or objects of several lines), "csv" or "tsv".
  std::string format;
  char newline = '\n';
  /// Of the title and the header.
  std::uint64_t preamble_bytes = 0;

  // Only tables have the rest.
  char delimiter = ',';
  /// Whether quotes can hide delimiters and line breaks.
  bool quoting = true;
  /// Whether cells are padded with spaces.
  bool padded = false;
  bool decimal_commas = false;
  /// The header as it is written.
  std::string header;

  /// Whether a line of jsonl may hold any JSON value. It is the caller's choice, and no part of the identity.
  bool any_values = false;

  bool is_table() const { return format == "csv" || format == "tsv"; }
};

/// What a quote means between tabs or bars.
enum class Quotes : std::uint8_t { kAsTheHeaderShows, kAsInCsv };

/// `head` is the start of the text of `file`, or all of it if `is_whole`. Throws DataError if it is neither
/// JSON nor a table with a header.
Dialect detect_dialect(std::string_view head, bool is_whole, const std::string& file,
                       Quotes quotes = Quotes::kAsTheHeaderShows);

/// Like detect_dialect(), but a file that starts with a line of any JSON value is jsonl with `any_values`.
Dialect detect_value_lines(std::string_view head, bool is_whole, const std::string& file, Quotes quotes);

/// Whether `head` has hardly any of the control characters that binary files are full of.
bool is_text(std::string_view head);

}  // namespace shardwave
