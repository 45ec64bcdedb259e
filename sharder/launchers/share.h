#pragma once

#include <optional>

namespace shardwave {

/// One of several workers that divide a job between them.
struct Share {
  int index = 0;
  int count = 1;

  /// Throws UsageError, in which they are called `workers`, unless it is one of them.
  void check(const char* workers) const;
};

/// From two options, which have those ids. Nothing if neither is given; throws UsageError if only one is.
std::optional<Share> given_share(std::optional<int> index, const char* index_id, std::optional<int> count,
                                 const char* count_id);

}  // namespace shardwave
