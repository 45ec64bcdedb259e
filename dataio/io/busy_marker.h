#pragma once

#include <filesystem>
#include <memory>
#include <thread>

#include "shardwave/dataio/io/file.h"

namespace shardwave {

/// A file that tells other nodes that this process is at work, for mounts whose locks do not reach them. Take
/// it while holding the kernel's lock, which keeps out the processes of this node.
///
/// Its holder rewrites it every second. That of a killed process is taken over at once on the same node, and
/// after ten seconds of silence on another.
class BusyMarker {
 public:
  /// Null if another process holds it. Throws IoError.
  static std::unique_ptr<BusyMarker> take(const std::filesystem::path& path);

  explicit BusyMarker(File created);
  BusyMarker(const BusyMarker&) = delete;
  BusyMarker& operator=(const BusyMarker&) = delete;
  ~BusyMarker();  // Removes the file.

 private:
  File file_;
  std::jthread heartbeat_;
};

}  // namespace shardwave
