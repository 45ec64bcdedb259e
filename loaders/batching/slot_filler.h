#pragma once

#include <vector>

#include "shardwave/loaders/batching/crop_filler.h"

namespace shardwave {

/// Finds a good row for one slot and for each of its partners, and fills its place in the batch.
class SlotFiller {
 public:
  explicit SlotFiller(const BatchPlace& at) : at_(at) {}

  /// Returns the rows that were bad, in the order in which they were tried.
  std::vector<BadRow> fill();
  /// For a masked slot: passes any row through the transforms, to learn which columns they add.
  void learn_added_columns();

 private:
  /// `take` returns false for a row that is rejected. This is false if none is good, and the slot is to be
  /// masked.
  template <class Take>
  bool take_one_of(Sampler::Candidates candidates, const Take& take);
  bool can_take_whole(const Pick& pick) const;
  void take_partner(const Sampler::PartnerDraw& draw);
  bool take_row(const Pick& pick);
  void mask();

  const BatchPlace& at_;
  const LoaderSettings& settings_ = at_.planner.settings;
  std::uint64_t slot_ = static_cast<std::uint64_t>(at_.step.slots.first + at_.place);
  int views_ = settings_.options.views.value_or(1);
  /// By view, as far as any has them.
  std::vector<std::vector<Planar>> partners_;
  std::vector<Array> partner_memory_;
  std::vector<BadRow> bad_rows_;
};

}  // namespace shardwave
