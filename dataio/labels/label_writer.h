#pragma once

#include <cstdint>
#include <filesystem>
#include <map>
#include <string>
#include <string_view>
#include <unordered_map>
#include <utility>
#include <vector>

#include "shardwave/dataio/core/error.h"
#include "shardwave/dataio/core/json_fwd.h"
#include "shardwave/dataio/index/index_writer.h"

namespace shardwave {

/// Some fields from one line or file, which any number of rows may have. In the index each row has a run of
/// these, of which the later ones count for more.
struct Label {
  static constexpr std::uint32_t kFault = ~0U;

  /// A JSON object: the fields, or a fault's finding and remedy.
  TextRef text;
  std::uint64_t line = 0;
  std::uint32_t file = 0;
  /// Tells which fields are filled, or is kFault.
  std::uint32_t form = 0;
};

struct LabelFile {
  TextRef name;
  FileStamp stamp;
};

/// Joins what several files say of the same rows, into an index. One thread at a time.
class LabelWriter {
 public:
  struct Written {
    Label label;
    std::uint64_t checksum = 0;
  };

  /// The names of files start at `base`.
  LabelWriter(IndexWriter& index, std::filesystem::path base) : index_(index), base_(std::move(base)) {}

  std::string path_of(std::string_view name) const;
  /// The labels that follow come from this file, which had `stamp` before it was read.
  void start_file(std::string_view name, const FileStamp& stamp);

  /// Throws DataError beyond kMaxFields names.
  Written write(const Json& fields, std::uint64_t line);
  /// Rows that get it throw `fault` when their fields are picked.
  Written write_fault(const DataError& fault);
  void attach(const Written& written, std::uint64_t row);

  /// For everybody who opens the labels.
  void warn(std::string warning);

  /// Returns the index's summary.
  Json finish(std::uint64_t rows);

 private:
  Written store(const Json& value, std::uint64_t line, std::uint32_t form);
  std::vector<std::uint64_t> write_rows(std::uint64_t rows);

  IndexWriter& index_;
  std::filesystem::path base_;
  std::uint32_t files_ = 0;
  std::uint64_t stamps_ = 0;
  std::uint64_t identity_ = 1;
  std::vector<std::string> names_;
  std::unordered_map<std::string, std::uint32_t> name_numbers_;
  std::map<std::vector<std::uint32_t>, std::uint32_t> form_numbers_;
  std::vector<std::pair<std::uint64_t, Label>> attached_;
  std::vector<std::string> warnings_;
  std::uint64_t unsaid_warnings_ = 0;
};

}  // namespace shardwave
