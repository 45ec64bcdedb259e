#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "shardwave/loaders/chain/transform_chain.h"
#include "shardwave/loaders/options/ranks.h"
#include "shardwave/loaders/order/mixer.h"
#include "shardwave/loaders/rows/balance.h"
#include "shardwave/loaders/rows/field_classes.h"
#include "shardwave/loaders/rows/kept_rows.h"
#include "shardwave/sharder/launchers/share.h"

namespace shardwave {

/// So many bad rows with no good one between mean that the fault is not in the rows.
inline constexpr std::size_t kMostBadInARow = 32;

struct OpenSource {
  Dataset dataset;
  std::vector<UsedColumn> columns;
  /// The text in use that says what all of a row holds, so that the row must not be cut. May be empty.
  std::string transcript;
  KeptRows kept;
  /// These three cover the columns in use.
  std::uint64_t stored_bytes = 0;
  std::uint64_t identity = 0;
  /// Of a source at a URL, or with files yet to be scanned, it is made only when a state first needs it.
  /// The result is kept, but a failure is not.
  std::function<std::uint64_t()> content;
  /// Of a source on the hub, at the commit that is read.
  std::string url;

  bool is_scanned() const;
  /// Of one of `kept.unreadable()`.
  DataError fault_of(std::uint64_t row) const;
};

/// LoaderOptions, checked against the data, and with all that was left unset decided.
struct LoaderSettings {
  /// As checked() leaves them, and with the columns and threads set.
  LoaderOptions options;
  TransformChain transforms{options};
  std::vector<OpenSource> sources;
  /// The transforms' own datasets, which fill no slot. They are numbered on from the others.
  std::vector<OpenSource> partner_sources;
  /// By class field.
  std::map<std::string, FieldClasses> classes;
  std::optional<Balance> balance;
  /// Empty if the sources are joined into one.
  Weights weights;
  Ranks ranks;
  /// Whose share the data is, if `stage` divided it among the job's nodes. Each then has an order of its own.
  Share node;

  /// Of either kind. Throws UsageError if there is no such source.
  const OpenSource& source(std::size_t index) const;
  std::vector<const OpenSource*> all_sources() const;
  bool has_buckets() const { return options.global_batch_seconds.has_value(); }
};

/// Throws UsageError for options that make no sense, and DataError for rows that are known to be unreadable,
/// unless they may be substituted.
LoaderSettings resolve_settings(const std::vector<LoaderSource>& mixture, const LoaderOptions& given);

}  // namespace shardwave
