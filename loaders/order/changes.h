#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <set>
#include <span>
#include <vector>

#include "shardwave/loaders/order/mixer.h"

namespace shardwave {

struct ExcludedRows {
  /// By row.
  std::map<std::uint64_t, std::int64_t> from_step;
  /// A sum over those rows' metas, which tells whether the numbers still mean them in another version.
  std::uint64_t metas_hash = 0;

  bool operator==(const ExcludedRows&) const = default;
};

/// Other data took over, and an epoch began.
struct DataChange {
  std::int64_t step = 0;
  std::int64_t epoch = 0;
  /// Those that began a new pass.
  std::vector<std::size_t> sources;

  bool operator==(const DataChange&) const = default;
};

/// Weights by their first step. Copies share their entries, since a run may change them at every step.
/// Empty weights join the sources into one, so that each row comes once in an epoch.
class WeightHistory {
 public:
  struct Entry {
    std::int64_t step = 0;
    Weights weights;

    bool operator==(const Entry&) const = default;
  };
  using EntryPtr = std::shared_ptr<const Entry>;

  void set(std::int64_t step, Weights weights);
  /// The entry in force. That of step 0 has been set.
  const Entry& at(std::int64_t step) const;
  /// In order, those that begin at that step or later.
  std::span<const EntryPtr> from(std::int64_t step) const;
  bool contains(const Weights& weights) const;

  bool operator==(const WeightHistory& other) const;

 private:
  std::vector<EntryPtr> entries_;
};

/// What was deliberately changed in a run, and from which step on.
struct Changes {
  /// Those of step 0 are always there.
  WeightHistory weights;
  /// For each source.
  std::vector<ExcludedRows> excluded;
  /// The end of each run of skipped steps, by its first. No two touch.
  std::map<std::int64_t, std::int64_t> skipped;
  /// In order. The steps before the last cannot be made again.
  std::vector<DataChange> data;
  /// The step and the source where other data took over, but with the same rows, so that the order went on.
  std::set<std::pair<std::int64_t, std::size_t>> revised;

  const Weights& weights_at(std::int64_t step) const { return weights.at(step).weights; }
  bool excludes(std::size_t source, std::uint64_t row, std::int64_t step) const;
  DataChange last_data_change() const { return data.empty() ? DataChange{} : data.back(); }
  /// The step at which a source's present data took over.
  std::int64_t first_step_of(std::size_t source) const;

  void skip(std::int64_t first, std::int64_t end);
  /// The step that is delivered after `count` others, counted from `step`.
  std::int64_t delivered_after(std::int64_t step, std::int64_t count) const;

  bool operator==(const Changes&) const = default;
};

/// Empty weights need the number of `sources`.
Changes no_changes(const Weights& weights, std::size_t sources = 0);

}  // namespace shardwave
