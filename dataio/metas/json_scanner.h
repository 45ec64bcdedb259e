#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <string>

#include "shardwave/dataio/core/progress.h"
#include "shardwave/dataio/io/text_stream.h"
#include "shardwave/dataio/metas/row_syntax.h"

namespace shardwave {

/// Walks through JSON of any size in constant memory, which simdjson cannot. It finds where values end, and
/// leaves what is in them to json_rows(). Its DataErrors have the file and line. One thread at a time.
class JsonScanner {
 public:
  /// `observer` outlives it.
  JsonScanner(const ByteSourcePtr& source, const Observer& observer);

  /// The first character of what comes next. 0 at the end of the file.
  char peek();
  bool is_at_end() { return peek() == 0 && at_ == text_.size(); }

  /// Calls `visit()` with the scanner at each item of the list that comes next. It must pass the item.
  template <class Visit>
  void for_each_item(const Visit& visit) {
    for (bool is_first = true; has_more(']', is_first); is_first = false) visit();
  }
  /// The same for an object, with `visit(key)`.
  template <class Visit>
  void for_each_member(const Visit& visit) {
    for (bool is_first = true; has_more('}', is_first); is_first = false) visit(take_key());
  }

  /// Passes a value, and appends its text without blanks. False, with only a part appended, if `text` would
  /// grow beyond `limit`.
  bool take_value(std::string& text, std::size_t limit);
  void skip_value();

  std::uint64_t line() const { return line_; }
  /// Of the text that has been passed.
  std::uint64_t bytes() const { return bytes_before_ + at_; }
  [[noreturn]] void refuse(const std::string& finding, const std::string& remedy) const;

 private:
  struct Output;

  bool has_text();
  bool has_more(char close, bool is_first);
  std::string take_key();
  void take_string(Output& output);
  void take_word(Output& output);
  [[noreturn]] void refuse_syntax(const char* expected);

  TextStream stream_;
  const Observer& observer_;
  std::unique_ptr<RowSyntax> syntax_;
  std::string text_;
  std::size_t at_ = 0;
  std::uint64_t bytes_before_ = 0;
  std::uint64_t line_ = 1;
};

}  // namespace shardwave
