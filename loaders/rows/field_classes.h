#pragma once

#include <span>
#include <string>
#include <unordered_map>
#include <vector>

#include "shardwave/loaders/options/loader_options.h"

namespace shardwave {

/// The classes of one class field. They are those of all rows and splits, whatever the filters, so that the
/// loaders for training and for validation number them alike.
struct FieldClasses {
  FieldClasses(std::span<const LoaderSource> mixture, const std::string& field, const LoaderOptions& options);

  std::vector<std::string> names;
  /// Of each spelling that the rows have.
  std::unordered_map<std::string, std::int64_t> numbers;
  /// A row may have several.
  bool has_lists = false;
};

}  // namespace shardwave
