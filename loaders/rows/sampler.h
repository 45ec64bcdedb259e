#pragma once

#include <algorithm>
#include <cstdint>
#include <optional>
#include <utility>
#include <vector>

#include "shardwave/loaders/order/schedule.h"
#include "shardwave/loaders/rows/loader_settings.h"

namespace shardwave {

inline constexpr std::int64_t kLastStep = std::int64_t{1} << 62U;

/// What the order depends on besides the options. States record it, since a later release, a new column or a
/// mended file might choose otherwise.
struct OrderChoices {
  struct Blocking {
    std::uint64_t block_rows = 1;
    std::uint64_t window_blocks = 1;
  };

  /// Without a budget of seconds there is one, which takes all rows.
  std::vector<Bucket> buckets;
  /// By source and then by bucket. Where it is empty, a Sampler chooses.
  std::vector<std::vector<Blocking>> blocking;

  const Bucket& largest_bucket() const { return *std::ranges::max_element(buckets, {}, &Bucket::size); }
};

BucketRules bucket_rules(const LoaderOptions& options);
OrderChoices fresh_choices(const LoaderSettings& settings);

/// A row for a slot.
struct Pick {
  std::size_t source = 0;
  std::uint64_t row = 0;
  /// For its crop and its transforms.
  RandomKey key{0};
  /// How far through the row its crop lies, from 0 to below 1, if the order decides that.
  std::optional<double> place_in_row;
  /// A transform needs it, and it is not delivered.
  bool is_partner = false;

  /// The first view is the pick itself.
  Pick for_view(int view) const { return view == 0 ? *this : Pick{source, row, key.with("view").with(view)}; }
};

/// Says which row each slot gets. Immutable.
class Sampler {
 public:
  /// One rank's part of a step.
  struct Step {
    std::int64_t number = 0;
    std::size_t bucket_index = 0;
    Bucket bucket;
    /// As the order counts them, which over a staged share is within the node.
    SlotRange slots;
    std::int64_t slots_of_earlier_nodes = 0;
  };

  /// The rows that a slot tries in turn: its own, and then substitutes. None of them is excluded.
  class Candidates {
   public:
    /// With the source and key of a `partner`, the rows that are tried for that. They pass over the row
    /// that it is `for_row`, if there is another.
    Candidates(const Sampler& sampler, const Step& step, std::uint64_t slot, std::optional<Pick> partner = {},
               std::optional<std::uint64_t> for_row = {});
    /// Nothing at the end. Throws UsageError if that comes at once, unless the slot may be masked.
    std::optional<Pick> next();
    bool may_be_masked() const { return sampler_.settings_.options.evaluate && !blank_.is_partner; }

   private:
    Pick pick_for(const Schedule::Draw& draw, std::uint64_t attempt) const;

    const Sampler& sampler_;
    Step step_;
    std::uint64_t slot_;
    std::optional<Schedule::Draw> draw_;
    /// What all picks have in common.
    Pick blank_;
    std::optional<std::uint64_t> for_row_;
    std::uint64_t attempt_ = 0;
    bool has_picked_ = false;
  };

  struct PartnerDraw {
    Partner partner;
    int view = 0;
    Candidates candidates;
  };

  /// `settings` outlives this object. Throws UsageError if a batch would leave a rank without a row.
  Sampler(const LoaderSettings& settings, OrderChoices choices, Changes changes,
          Schedule::Earlier earlier = {});

  const OrderChoices& choices() const { return choices_; }
  const Changes& changes() const { return changes_; }
  const Schedule& schedule() const { return schedule_; }

  /// Throws UsageError for a step that cannot be made.
  void check_step(std::int64_t step) const;
  Step step(std::int64_t number) const;
  /// Nothing for a masked slot of an evaluation. Throws UsageError if no row is left to take it.
  std::optional<Pick> pick(const Step& at, std::uint64_t slot) const {
    return Candidates(*this, at, slot).next();
  }
  /// For each further row that the slot's transforms plan. A substitute has those of the row that it
  /// replaces.
  std::vector<PartnerDraw> partners(const Step& step, std::uint64_t slot) const;

  const RowSet& rows_of(std::size_t source, std::size_t bucket) const { return rows_[source][bucket]; }
  /// The source and the row at another position in the stream of `draw`.
  std::pair<std::size_t, std::uint64_t> row_at(const Schedule::Draw& draw, std::size_t bucket,
                                               std::uint64_t position) const;
  /// What the order of those rows draws from: their number, or with `by_duration` or `balance` that of equal
  /// stretches.
  std::uint64_t positions_of(std::size_t source, std::size_t bucket) const;

 private:
  ScheduleSettings decide_streams();
  /// Goes through all of a source's rows: those of the bucket, then shorter ones, then longer ones.
  std::uint64_t last_resort(std::size_t source, std::size_t bucket, std::uint64_t number,
                            RandomKey key) const;

  const LoaderSettings& settings_;
  OrderChoices choices_;
  Changes changes_;
  std::uint64_t seed_;
  std::vector<std::vector<RowSet>> rows_;
  /// For each source, with `balance`.
  std::vector<BalancedRows> balanced_;
  Schedule schedule_;
};

}  // namespace shardwave
