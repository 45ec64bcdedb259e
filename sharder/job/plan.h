#pragma once

#include <algorithm>
#include <cstdint>
#include <functional>
#include <string>
#include <vector>

#include "shardwave/dataio/core/json.h"
#include "shardwave/sharder/launchers/share.h"

namespace shardwave {

struct PlannedRow {
  std::uint64_t row = 0;
  /// 0 if rows are not cut.
  std::int64_t segment = 0;
};

/// A run of rows from one split of the source, or of files. It is written, and so resumed, as one.
struct Part {
  std::uint64_t split = 0;
  std::uint64_t first = 0;
  std::uint64_t count = 0;
  /// An estimate, for which the job checks that there is room.
  std::uint64_t bytes = 0;
};

/// How the work is cut up. The first process stores it for all others.
struct Division {
  std::vector<PlannedRow> rows;
  std::vector<Part> parts;
  /// JSON that Job::notes() gives back.
  std::string notes = "{}";

  /// Cuts `total` rows or files into parts of `each`.
  void add_runs(std::uint64_t split, std::uint64_t total, std::uint64_t each) {
    for (std::uint64_t first = 0; first < total; first += each)
      parts.push_back({split, first, std::min(each, total - first)});
  }
};

/// What a Job writes. Its functions are called in this order, on the caller's thread.
struct Plan {
  /// All that the result depends on. What was begun for another recipe is discarded if only its "source"
  /// differs or if nothing of it is finished, and refused otherwise.
  Json recipe;
  /// The files, besides shards, that `merge` may write into a dataset.
  std::vector<std::string> outputs;
  Share task;

  /// Not called when work is resumed. If there are no parts, the job ends here and changes nothing.
  std::function<Division()> divide;
  /// Called in every run, while other processes wait.
  std::function<void()> set_up = [] {};
  /// Writes these parts, which the process has to itself, and calls Job::finish() for each.
  std::function<void(const std::vector<std::uint64_t>& parts)> write;
  /// Called in the one process that finds all parts finished. Returns what dataset.json is to hold.
  std::function<Json()> merge;
};

}  // namespace shardwave
