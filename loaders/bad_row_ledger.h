#pragma once

#include <cstdint>
#include <set>
#include <span>

#include "shardwave/dataio/io/file.h"
#include "shardwave/loaders/batching/batch.h"
#include "shardwave/loaders/rows/loader_settings.h"

namespace shardwave {

/// Counts bad rows against the budget, and lists them in the log that all ranks and restarts share.
class BadRowLedger {
 public:
  /// `settings` outlives this object. Enters the rows that were left out for want of a duration.
  explicit BadRowLedger(const LoaderSettings& settings);

  /// Throws DataError once there are more different ones than the budget, or if nothing but bad
  /// rows has come for long; and IoError if the log fails.
  void enter(const Batch& batch);

 private:
  void enter(std::span<const BadRow> rows, std::optional<std::int64_t> step);
  void check_log();
  File open_log() const;
  void read_news(const File& log);
  /// Tells a row from those of other sources, splits and staged shares.
  static std::string key_of(const Json& entry);
  Json entry_for(const BadRow& bad, std::optional<std::int64_t> step) const;

  const LoaderSettings& settings_;
  std::set<std::string> known_;
  std::uint64_t bytes_read_ = 0;
  bool has_had_good_row_ = false;
  std::size_t bad_from_the_start_ = 0;
};

}  // namespace shardwave
