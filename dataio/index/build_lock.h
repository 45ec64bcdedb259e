#pragma once

#include <chrono>
#include <filesystem>
#include <functional>
#include <thread>

#include "shardwave/dataio/io/file.h"

namespace shardwave {

/// Lets one process build an index while the others wait, for as long as the builder gets on. It only saves
/// work, so where there are no locks, or the builder has stood still for `patience`, it is done without.
class BuildLock {
 public:
  struct Options {
    std::chrono::milliseconds patience = std::chrono::minutes(10);
    /// Each is called once at most: after a short wait, and on passing a builder that stands still.
    std::function<void()> on_waiting = [] {};
    std::function<void()> on_standstill = [] {};
  };

  /// The calling thread is the builder: it counts as getting on whenever it runs.
  BuildLock(const std::filesystem::path& path, const Options& options);
  BuildLock(const BuildLock&) = delete;
  BuildLock& operator=(const BuildLock&) = delete;
  ~BuildLock();

 private:
  File file_;
  std::jthread signalling_;
};

}  // namespace shardwave
