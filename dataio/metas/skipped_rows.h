#pragma once

#include <cstdint>
#include <memory>
#include <string>

#include "shardwave/dataio/options/open_options.h"
#include "shardwave/dataio/table/metas.h"

// NeMo's tools reject a row by giving it a "_skipme" of true, 1 or a reason.
namespace shardwave {

/// `metas` themselves if no row is rejected. Throws DataError, naming `file`, if all are.
std::shared_ptr<const Metas> without_skipped_rows(const std::shared_ptr<const Metas>& metas,
                                                  const std::string& file, const OpenOptions& options);

/// Whether these are only some rows of their file: those that are not rejected, or one split.
bool has_skipped_rows(const Metas& metas);
/// Tells such a choice of rows from the file's others, for the key of an index.
std::string skipped_rows_key(const Metas& metas);

/// The number that `row` has if the skipped rows are counted too. It may be the row after the last.
std::uint64_t row_with_skipped(const Metas& metas, std::uint64_t row);

/// The rows whose `field` names that split. The others count as skipped.
std::shared_ptr<const Metas> without_other_splits(const std::shared_ptr<const Metas>& metas,
                                                  const std::string& file, const std::string& field,
                                                  const OpenOptions& options);

}  // namespace shardwave
