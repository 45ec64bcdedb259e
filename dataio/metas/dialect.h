#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace shardwave {

/// The field that a line's value is in, if that is not an object.
inline constexpr std::string_view kValueField = "value";

/// What a line of jsonl may hold.
enum class Lines : std::uint8_t { kObjects, kAnyValues };

/// What a table's cells are, where a plain header does not say it all.
struct CellNames {
  /// Empty: those of the header.
  std::vector<std::string> names;
  /// How many cells a row may lack at its end.
  std::size_t optional = 0;
  /// The last field is the list of all further cells.
  bool has_list = false;

  bool is_plain() const { return names.empty() && !has_list; }
};

/// What the start of a metas file tells about all of it.
struct Dialect {
  /// "jsonl", "json" (an array, or objects of several lines), "csv" or "tsv".
  std::string format;
  char newline = '\n';
  /// Of the title and the header.
  std::uint64_t preamble_bytes = 0;

  // Only tables have the rest.
  /// A space stands for any run of them, and the last field then has the rest of its line.
  char delimiter = ',';
  /// Whether quotes can hide delimiters and line breaks.
  bool quoting = true;
  /// Whether cells are padded with spaces.
  bool padded = false;
  bool decimal_commas = false;
  /// The header as it is written. Empty if there is none.
  std::string header;
  CellNames cells;

  /// Whether a line of jsonl may hold any JSON value. It is the caller's choice, and no part of the identity.
  bool any_values = false;
  /// The rows lie inside JSON documents, and inherit from them.
  bool is_nested = false;

  bool is_table() const { return format == "csv" || format == "tsv"; }
};

/// What a quote means between tabs or bars.
enum class Quotes : std::uint8_t { kAsTheHeaderShows, kAsInCsv };

/// `head` is the start of the text of `file`, or all of it if `is_whole`. Throws DataError if it is neither
/// JSON nor a table with a header. `header` is as in OpenOptions.
Dialect detect_dialect(std::string_view head, bool is_whole, const std::string& file,
                       Quotes quotes = Quotes::kAsTheHeaderShows,
                       const std::vector<std::string>& header = {});

/// Like detect_dialect(), but a file that starts with a line of any JSON value is jsonl with `any_values`.
Dialect detect_value_lines(std::string_view head, bool is_whole, const std::string& file, Quotes quotes);

/// Whether `head` has hardly any of the control characters that binary files are full of.
bool is_text(std::string_view head);

}  // namespace shardwave
