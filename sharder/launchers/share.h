#pragma once

namespace shardwave {

/// One of several workers that divide a job between them.
struct Share {
  int index = 0;
  int count = 1;

  /// Throws UsageError, in which they are called `workers`, unless it is one of them.
  void check(const char* workers) const;
};

}  // namespace shardwave
