#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "shardwave/loaders/rows/kept_rows.h"

// The labels in a field of the metas. docs/labels.md has the rules.
namespace shardwave {

struct Labels {
  /// Each once. None if the value is missing.
  std::vector<std::string> names;
  bool is_list = false;
};

/// Without blanks around it, or the ".0" that pandas gives whole numbers once a column has had a gap.
std::string class_name_in(std::string_view text);
/// The same for names that differ only in their case, the width of their letters or a final full stop.
std::string likeness_of(const std::string& name);

/// `separator` is the option `class_separator`.
Labels labels_in(const Json& value, const std::string& separator);

struct LabelCounts {
  std::map<std::string, std::uint64_t> rows_with;
  std::uint64_t unlabelled = 0;
  bool has_lists = false;

  /// Counts in the rows of `dataset` that are `kept`, or all. That takes a scan once.
  void add(const Dataset& dataset, const KeptRows* kept, const std::string& field,
           const LoaderOptions& options);
  /// Throws UsageError if no row has a label, if the texts may as well hold several each, or if
  /// some have one likeness and `classes` does not say what they mean.
  void check(const Dataset& dataset, const std::string& field, const LoaderOptions& options) const;
};

}  // namespace shardwave
