#pragma once

#include <memory>
#include <string>

#include "shardwave/dataio/metas/dialect.h"
#include "shardwave/dataio/options/open_options.h"
#include "shardwave/dataio/table/metas.h"

namespace shardwave {

class NotedValues;

/// All rows of one file, which can also be had as they were written.
class MetasFile : public Metas {
 public:
  virtual const Dialect& dialect() const = 0;
  /// The text of a row is in UTF-8, and includes what lies between it and the next.
  virtual std::string text(std::uint64_t first, std::uint64_t end) const = 0;
};

/// Indexes a jsonl, JSON, CSV or TSV file, gzipped or not. Throws DataError, with the line, if it is
/// malformed. The cells of a CSV or TSV file are strings as they were written, or null where they are empty;
/// fields.h finds fields and reads numbers. `notes` are filled only if this call builds the index.
std::shared_ptr<const MetasFile> open_metas(const std::string& path, const OpenOptions& options,
                                            NotedValues* notes = nullptr, Lines lines = Lines::kObjects);

/// For the key of an index: the options `header` and `rows`, by which open_metas() reads. Empty without them.
std::string key_of_table_options(const OpenOptions& options);

}  // namespace shardwave
