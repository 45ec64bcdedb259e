#pragma once

#include <memory>
#include <optional>
#include <string>

#include "shardwave/dataio/columns/row_checks.h"
#include "shardwave/dataio/columns/stems.h"
#include "shardwave/dataio/options/open_options.h"

namespace shardwave {

/// Gathers the files of one split, and refuses those that disagree on the number of rows.
class SplitBuilder {
 public:
  /// `file` is the description.
  SplitBuilder(std::string file, OpenOptions options)
      : file_(std::move(file)), options_(std::move(options)) {}

  void count(const FileRows& rows);
  /// `file` is where they lie.
  void set_metas(std::shared_ptr<const Metas> metas, const std::string& file);
  bool has_metas() const { return table_.metas != nullptr; }
  /// Without any, rows that have no fields. Throws DataError while nothing has been counted.
  std::shared_ptr<const Metas> metas() const;

  void add(LazyColumn column);
  /// Of the columns so far.
  OpenMixture share_mixture() { return shardwave::share_mixture(table_.columns); }
  /// Adds "text" from the metas, unless a column has that name. `field` may be empty, for the usual ones.
  void add_text(const std::string& field);

  Table finish(std::string format, std::string group_field) &&;

 private:
  std::string file_;
  OpenOptions options_;
  std::optional<FileRows> rows_;
  Table table_;
};

}  // namespace shardwave
