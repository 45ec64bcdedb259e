#pragma once

#include <cstdint>
#include <filesystem>
#include <functional>
#include <limits>
#include <map>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "shardwave/dataio/index/index_writer.h"

// The pass that checks a manifest's rows has each value at hand. It notes the few that the audio column will
// ask for, so that no row is parsed twice. Only plain values are noted: the rest are left to Metas::pick.
namespace shardwave {

enum class NoteAs : std::uint8_t { kNothing, kText, kNumber };
using WhatToNote = std::function<NoteAs(std::string_view field)>;

/// Noted in place of a number that is null or absent. Test for it with std::isnan.
inline constexpr double kNoNumber = std::numeric_limits<double>::quiet_NaN();
/// Noted in place of any other value that is not plainly a finite number.
inline constexpr double kOddNumber = std::numeric_limits<double>::infinity();

/// One field's values in a run of rows. A later value for a row replaces the earlier.
class FieldNotes {
 public:
  FieldNotes(std::string field, NoteAs as, std::size_t rows);

  void set_number(std::size_t row, double number) { set(row, number, {}); }
  void set_text(std::size_t row, std::string_view text);
  void set_null(std::size_t row) { set(row, kNoNumber, {}); }
  void set_odd(std::size_t row) { set(row, kOddNumber, {}); }

 private:
  friend class NotedValues;
  struct Extent {
    std::uint32_t offset = 0;
    std::uint32_t size = 0;
  };

  void set(std::size_t row, double number, Extent extent) {
    if (as_ == NoteAs::kNumber) {
      numbers_[row] = number;
    } else {
      extents_[row] = extent;
    }
  }

  std::string field_;
  NoteAs as_;
  std::vector<double> numbers_;
  std::vector<Extent> extents_;
  std::string text_;
};

/// The notes of a whole file, which spill to disk. Thread-safe once the last run is added.
class NotedValues {
 public:
  explicit NotedValues(WhatToNote what) : what_(std::move(what)) {}

  const WhatToNote& what() const { return what_; }
  /// 0 if the file was indexed before, so that there was no pass.
  std::uint64_t rows() const { return rows_; }

  /// Forgets all runs.
  void start(const std::filesystem::path& spill_folder);
  void add_run(std::uint64_t rows, const std::vector<FieldNotes>& fields);

  /// For `count` rows from `first` on.
  std::vector<double> numbers(const std::string& field, std::uint64_t first, std::uint64_t count) const;
  /// The same, as views into `buffer`. Empty for a row without text.
  std::vector<std::string_view> texts(const std::string& field, std::uint64_t first, std::uint64_t count,
                                      std::string& buffer) const;

 private:
  /// Where one field's notes on one run lie in the store.
  struct Run {
    std::uint64_t first_row = 0;
    std::uint64_t end_row = 0;
    std::uint64_t values = 0;
    TextRef text;
  };

  std::span<const Run> runs_within(const std::string& field, std::uint64_t first, std::uint64_t end) const;
  /// Fills the part of `values`, which start at the row `first`, that the run covers. Returns that part.
  template <class Value>
  std::span<Value> read(const Run& run, std::uint64_t first, std::vector<Value>& values) const;

  WhatToNote what_;
  std::uint64_t rows_ = 0;
  std::map<std::string, std::vector<Run>> runs_;
  SectionWriter store_{{}};
};

}  // namespace shardwave
