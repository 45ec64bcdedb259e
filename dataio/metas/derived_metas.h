#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "shardwave/dataio/metas/metas.h"
#include "shardwave/dataio/open_options.h"

// Metas that are no file of their own. `file` is where the user finds the rows.
namespace shardwave {

/// Rows without fields.
std::shared_ptr<const Metas> blank_metas(std::string file, std::uint64_t rows);

/// `value_of` is thread-safe.
std::shared_ptr<const Metas> one_field_metas(std::string file, std::uint64_t rows, std::uint64_t identity,
                                             std::string field,
                                             std::function<std::string(std::uint64_t)> value_of);

/// The splits that a field names, as they first appear. Rows in which it is empty are the split "unassigned"
/// or, if that is all of them, "train".
std::vector<std::string> splits_in_field(const Metas& metas, const std::string& file,
                                         const std::string& field, const OpenOptions& options);

struct RowSelection {
  /// Empty: all splits.
  std::string split_field;
  std::string split;
  /// Only the first so many.
  std::optional<std::uint64_t> limit;
};

std::shared_ptr<const Metas> select_rows(const std::shared_ptr<const Metas>& metas, const std::string& file,
                                         const RowSelection& selection, const OpenOptions& options);

}  // namespace shardwave
