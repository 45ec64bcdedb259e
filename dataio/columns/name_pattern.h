#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "shardwave/dataio/table/metas.h"

namespace shardwave {

/// Makes a file's name from a row: "npz/{row:06}.npz#mean". docs/arrays.md gives the syntax. Thread-safe.
class NamePattern {
 public:
  /// Throws UsageError if the pattern is malformed.
  explicit NamePattern(const std::string& pattern);

  /// The pattern without its member.
  const std::string& file_part() const { return file_part_; }
  /// What follows the '#'.
  const std::string& member() const { return member_; }
  /// Whether a name depends on the row's number and on nothing else.
  bool counts_rows() const { return !slots_.empty() && !uses_fields(); }

  /// Throws UsageError for a field that no row has.
  void check_fields(const Metas& metas) const;
  /// Throws DataError if the row lacks a field.
  std::string file_of(const Metas& metas, std::uint64_t row) const;

 private:
  struct Slot {
    /// The literal text in front of it.
    std::string before;
    std::string field;
    std::size_t width = 0;
    std::vector<std::string> filters;
  };

  bool uses_fields() const;
  Slot parse_slot(std::string_view text) const;
  [[noreturn]] void refuse(const std::string& finding, const std::string& remedy) const;

  std::string pattern_;
  std::string file_part_;
  std::string member_;
  std::vector<Slot> slots_;
  std::string after_;
};

}  // namespace shardwave
