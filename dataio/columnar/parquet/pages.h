#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "shardwave/dataio/columnar/parquet/page_values.h"
#include "shardwave/dataio/columnar/values/places.h"

namespace shardwave::columnar {

/// Pages of one leaf that follow each other and hold whole rows.
struct PageRun {
  Range pages;
  /// Empty if the dictionary, should there be one, is the first of `pages`.
  Range dictionary;
  Codec codec = Codec::kNone;
  ValueForm form;
  std::uint64_t rows = 0;
  /// With nulls and empty lists.
  std::uint64_t most_values = 0;
  /// The level of definition of a value that is there.
  std::uint8_t present = 0;
  /// PathStep::filled of each list on the leaf's path.
  std::vector<std::uint8_t> filled;

  std::string to_plan() const;
  static PageRun from_plan(std::string_view plan);
};

struct DataPage {
  OpenPage content;
  /// One level for each value, null or empty list.
  std::vector<std::uint8_t> repetitions;
  std::vector<std::uint8_t> definitions;
  /// The values that are there, and their bytes in `content`.
  std::uint64_t values = 0;
  std::string_view encoded;
  Encoding encoding = Encoding::kPlain;

  bool uses_dictionary() const { return encoding == Encoding::kDictionary && values > 0; }
  /// The positions in the dictionary.
  std::vector<std::uint32_t> indices() const;
};

struct DictionaryPage {
  OpenPage content;
  PageValues values;
};

/// Gives the data pages of a run. Throws DataError. One thread at a time.
class PageReader {
 public:
  /// `file` outlives this object.
  PageReader(const ByteSource& file, PageRun run);

  const PageRun& run() const { return run_; }
  /// Empty after the last.
  std::optional<DataPage> next();
  /// It is read when it is first asked for.
  DictionaryPage& dictionary();

 private:
  struct Unparsed;

  static Unparsed read_page(Window& window, Range rest);
  void take_dictionary(const Unparsed& page);
  DataPage first_version(const Unparsed& page);
  DataPage second_version(const Unparsed& page);
  void take_levels(DataPage& page, std::string_view repetitions, std::string_view definitions,
                   std::uint64_t count);

  const ByteSource* file_;
  PageRun run_;
  Window window_;
  std::uint64_t next_offset_;
  std::uint64_t values_left_;
  std::optional<DictionaryPage> dictionary_;
};

}  // namespace shardwave::columnar
