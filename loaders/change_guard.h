#pragma once

#include <memory>
#include <string>
#include <thread>

#include "shardwave/loaders/order/changes.h"
#include "shardwave/loaders/rows/loader_settings.h"

namespace shardwave {

/// Notices changes in a running loader's sources that their opening missed. One caller at a time.
class ChangeGuard {
 public:
  /// `settings` outlive this.
  explicit ChangeGuard(const LoaderSettings& settings);
  ChangeGuard(const ChangeGuard&) = delete;
  ChangeGuard& operator=(const ChangeGuard&) = delete;
  /// Does not wait long for a look-up that hangs.
  ~ChangeGuard();

  /// Begins a slow sweep of this rank's share of the files, on a thread of its own. Later calls do nothing.
  void start_sweep();
  /// Warns of what the sweep has found. Throws IoError, now and from then on, if that is a file in use.
  void check(const Changes& changes);
  /// If a read failed because its file has changed, notes that for the next start, and throws an error that
  /// says so.
  void explain(const IoError& failure) const;

 private:
  struct Shared;

  const LoaderSettings& settings_;
  std::shared_ptr<Shared> shared_;
  std::thread thread_;
};

/// A text that differs between ranks if their views of the source would give different rows. It needs no
/// scan.
std::string outline_of(const OpenSource& source);

}  // namespace shardwave
