#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "shardwave/dataio/options/open_options.h"
#include "shardwave/dataio/stores/stores.h"
#include "shardwave/dataio/table/table.h"

namespace shardwave {

class SourceWatch;

/// One split of a source, as a table: rows are clips, with named columns and a JSON object of metas each.
/// A cheap handle; all of it is thread-safe. Sources are never modified.
class Dataset {
 public:
  /// docs/datasets.md lists the kinds of source.
  explicit Dataset(const std::string& source, const OpenOptions& options = {});

  const std::string& source() const;
  /// "folder", "jsonl", "prepared" and so on, to show. traits() and the columns tell what it can do.
  const std::string& format() const;
  const std::string& split() const;
  /// All splits of the source, this one among them.
  const std::vector<std::string>& splits() const;
  /// Opens another of them with the same options.
  Dataset other_split(const std::string& name) const;

  std::uint64_t rows() const;
  const Metas& metas() const;
  /// The field of the metas that rows from one recording share. Empty if there is none.
  const std::string& group_field() const;

  /// Whether it was opened with OpenOptions::old_reading, which holds for conditions on its rows too.
  bool has_old_reading() const;
  /// The option() with which the source has the rows that 0.1.0 gave it. Empty if it has them as it is.
  std::string old_rows_option() const;

  /// Set for a split of which `stage` has copied one node's share.
  const std::optional<NodeShare>& share() const;
  const FileLayout& layout() const;
  const TableTraits& traits() const;

  std::vector<std::string> column_names() const;
  /// A column is indexed when first asked for. Throws UsageError for a name that the dataset lacks.
  const Column& column(std::string_view name) const;
  /// These throw it for a column of another kind too.
  const AudioColumn& audio(std::string_view name = "audio") const;
  const ArrayColumn& arrays(std::string_view name) const;
  const TextColumn& text(std::string_view name) const;

  /// The files that were checked only as a loader checks them. Null if there are none.
  std::shared_ptr<SourceWatch> watch() const;

 private:
  struct State;
  std::shared_ptr<State> state_;
};

/// The splits of a source, without indexing it.
std::vector<std::string> splits_of(const std::string& source, const OpenOptions& options = {});

}  // namespace shardwave
