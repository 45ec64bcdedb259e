#include "shardwave/dataio/columns/text_files.h"

#include <fmt/core.h>
#include <simdjson.h>

#include <utility>

#include "shardwave/dataio/columns/row_survey.h"
#include "shardwave/dataio/core/lazy.h"
#include "shardwave/dataio/core/limits.h"
#include "shardwave/dataio/io/text_stream.h"

namespace shardwave {
namespace {

std::string with_plain_line_ends(std::string_view text) {
  std::string plain;
  plain.reserve(text.size());
  for (std::size_t i = 0; i < text.size(); ++i) {
    if (!text.substr(i).starts_with("\r\n")) plain += text[i] == '\r' ? '\n' : text[i];
  }
  plain.erase(plain.find_last_not_of(" \t\n") + 1);
  return plain;
}

/// Only the faults are worth keeping.
FileScanner text_scanner() {
  return {.kind = "text-1", .scan = [](const ByteSourcePtr& file) {
            read_whole_text(file);
            return std::string();
          }};
}

class TextFiles : public TextColumn {
 public:
  TextFiles(RowFiles files, const OpenOptions& options)
      : table_(std::move(files), text_scanner(), options), options_(options) {
    if (table_.is_scanned()) survey();
  }

  std::uint64_t identity() const override { return table_.identity(); }
  std::uint64_t listed_identity() const override { return table_.listed_identity(); }
  std::uint64_t stored_bytes() const override { return table_.stored_bytes(); }
  bool is_scanned() const override { return table_.is_scanned(); }
  RowTally unreadable() const override { return survey(); }
  void check_row(std::uint64_t row) const override { table_.held_scan(row); }

  std::string read(std::uint64_t row, const Storage& storage) const override {
    return read_whole_text(storage.open(table_.cell(row)));
  }

  void will_read(std::uint64_t row, const Storage& storage) const override {
    will_read_cell(table_.cell(row), storage);
  }
  const FileTable* files() const override { return &table_; }

 private:
  const RowTally& survey() const {
    const auto form_of = [this](std::uint64_t row) { return RowForm{.stored_bytes = table_.cell(row).size}; };
    return unreadable_.get([&] { return survey_rows(table_, "text", form_of, options_).unreadable; });
  }

  FileTable table_;
  OpenOptions options_;
  Lazy<RowTally> unreadable_;
};

}  // namespace

std::string read_whole_text(const ByteSourcePtr& file) {
  const Place place{.file = file->name()};
  TextStream stream(file);
  std::string text;
  while (stream.append_to(text, 1U << 14U)) {
    if (text.size() > kMaxLineBytes) {
      throw DataError(place, fmt::format("holds more than the limit of {} MiB of text", kMaxLineBytes >> 20U),
                      "check that it is the right file");
    }
  }
  if (text.find('\0') != std::string::npos)
    throw DataError(place, "is not text", "check that it is the right file");
  if (!simdjson::validate_utf8(text)) throw DataError(place, "is not valid UTF-8", "save the file as UTF-8");
  if (text.starts_with("version https://git-lfs"))
    throw DataError(place, "is a Git LFS pointer", "fetch the data with `git lfs pull`");
  return with_plain_line_ends(text);
}

std::unique_ptr<TextColumn> open_text_files(RowFiles files, const OpenOptions& options) {
  return std::make_unique<TextFiles>(std::move(files), options);
}

}  // namespace shardwave
